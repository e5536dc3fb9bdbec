// From a translated kernel to SPIR-V.
#pragma once

#include "compiler/target/vulkan/Environment.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::vulkan {

/// Loads all that `lowerToSpirv` needs, which it cannot do once threads have started.
void prepareLowering(mlir::MLIRContext &context);

/// Leaves only SPIR-V in `module`, and serializes it. Different modules may be lowered at once.
/// Empty after a diagnostic. Throws CompileError if the target lacks one of the kernel's types.
std::vector<uint32_t> lowerToSpirv(mlir::ModuleOp module, const Environment &environment,
                                   bool keepsNames);

} // namespace tensmith::vulkan
