// The templates' primitives, as ops of the SPIR-V dialect.
#pragma once

#include "compiler/codegen/gpu/KernelWriter.h"
#include "compiler/target/vulkan/Environment.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::vulkan {

struct TranslatedKernel {
  /// Holds a SPIR-V module with one function, whose arithmetic and control flow are not SPIR-V yet.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  gpu::Resources resources;
  bool usesSubgroups = false, usesMatrices = false;
};

/// With `bindsByAddress`, buffers are found through a table of device addresses.
TranslatedKernel translateKernel(const Kernel &kernel, const Environment &environment,
                                 bool bindsByAddress);

} // namespace tensmith::vulkan
