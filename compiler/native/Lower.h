// From ops on memrefs to the LLVM dialect. Failures go to the context's handler.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::native {

void registerDialects(mlir::DialectRegistry &registry);

/// Refuses what has no C ABI, and gives every public function a C interface.
mlir::LogicalResult prepareFunctions(mlir::ModuleOp module);
mlir::LogicalResult lowerToLlvmDialect(mlir::ModuleOp module);

} // namespace tensmith::native
