#pragma once

namespace mlir {
class Operation;
} // namespace mlir

namespace tensmith {

/// Rewrites each `math.fma` of f32 or f64 under `root`, which would be a call into libm on a
/// processor without the instruction. The product is exact, as the math library needs. The sum is
/// rounded twice, so in rare cases its last bit differs from a true FMA's.
void emulateFma(mlir::Operation *root);

} // namespace tensmith
