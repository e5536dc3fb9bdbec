#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::cpu {

/// Defines the conversions between f16 and f32 that LLVM calls where it has no instruction for
/// them.
mlir::OwningOpRef<mlir::ModuleOp> createHalfRoutines(mlir::MLIRContext &context);

} // namespace tensmith::cpu
