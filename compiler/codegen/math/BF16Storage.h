#pragma once

#include "mlir/IR/Operation.h"

namespace tensmith {

/// Retypes every bf16 under `root` as i16, provided that the ops there only move such values.
void storeBF16AsIntegers(mlir::Operation *root);

} // namespace tensmith
