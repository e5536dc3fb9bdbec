// From a translated kernel to SPIR-V.
#pragma once

#include "compiler/target/vulkan/Environment.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::vulkan {

struct Lowered {
  std::vector<uint32_t> words;
  /// In place of those, what the user should be told. Empty for a fault that the context was told
  /// of.
  std::string error;
};

/// Loads all that `lowerToSpirv` needs, which it cannot do once threads have started.
void prepareLowering(mlir::MLIRContext &context);

/// Leaves only SPIR-V in `module`, and serializes it. Different modules may be lowered at once.
Lowered lowerToSpirv(mlir::ModuleOp module, const Environment &environment, bool keepsNames);

} // namespace tensmith::vulkan
