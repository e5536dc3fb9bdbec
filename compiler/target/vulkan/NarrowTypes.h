#pragma once

#include "mlir/IR/Operation.h"

namespace tensmith::vulkan {

/// Makes the scalars of 8 and 16 bits under `root` words with zeros above, so that shaders need no
/// feature for them. With `keepsHalf` an f16 stays one, but only conversions work on it: its
/// arithmetic is done in f32 and rounded, which gives the same bits. It runs after `expandMath`.
void widenNarrowTypes(mlir::Operation *root, bool keepsHalf);

} // namespace tensmith::vulkan
