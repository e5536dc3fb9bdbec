#pragma once

#include "mlir/IR/Operation.h"

namespace tensmith::vulkan {

/// Respells the arithmetic that a driver is known to get wrong. Signed remainders must have been
/// expanded, and equal values merged.
void avoidDriverFaults(mlir::Operation *root, bool keepsHalf);

} // namespace tensmith::vulkan
