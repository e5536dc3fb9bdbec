// `expandMath`, with the shorter ways that NVIDIA's instructions offer.
#pragma once

#include "compiler/codegen/gpu/Machine.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::cuda {

void lowerArithmetic(mlir::ModuleOp module, const gpu::Machine &machine);

} // namespace tensmith::cuda
