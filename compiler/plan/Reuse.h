// When one tensor can take over another's storage.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tensmith {

/// Whether `nested`, or an op around it, is earlier than `op` in its block.
bool comesBefore(mlir::Operation *nested, mlir::Operation *op);
/// The operand whose storage `value` lives on in, if any.
mlir::OpOperand *sourceOf(mlir::Value value);
/// The first tensor in that storage.
mlir::Value originOf(mlir::Value value);
/// Whether its block may overwrite it: what a loop carries, or an input that a result is tied to.
bool isWritable(mlir::BlockArgument argument);
/// Whether `next` can be computed in the storage of `current`.
bool canOverwrite(mlir::Value current, mlir::Value next);

/// Rewrites loops and branches that would otherwise copy what they carry.
void avoidCarriedCopies(mlir::func::FuncOp function);

} // namespace tensmith
