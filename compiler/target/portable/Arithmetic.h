#pragma once

#include "compiler/target/portable/Assembler.h"

#include "mlir/IR/Operation.h"

namespace tensmith::portable {

/// Leaves under `root` only the scalar ops that `emitArithmetic` takes, and branches and loops.
void expandArithmetic(mlir::Operation *root);

/// A type of under 32 bits is held as its bits, sign-extended. So a Boolean is a mask.
Registers emitArithmetic(Assembler &code, mlir::Operation &op, const Registers &operands);

} // namespace tensmith::portable
