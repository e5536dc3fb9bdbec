#pragma once

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tensmith {

/// Rewrites the ops under `root` that a backend would turn into calls to libm or compiler-rt:
/// the elementary functions of `math`, `arith.remf`, arithmetic on bf16, and conversions to and
/// from 16-bit floats. Operands are scalars or 1-D vectors. docs/numerics.md gives the errors.
///
/// What remains of `math` is fma, sqrt, absf, floor, ceil, trunc, roundeven and copysign, on f32
/// and f64. The new code is branch-free, except that sin, cos and tan hold an `scf.if` for huge
/// arguments and remf is an `scf.while`. It depends on exact rounding, so later passes must not
/// reassociate or contract ops that have no fast-math flags.
///
/// bf16 then becomes i16 throughout, in signatures too, unless some op still computes on it (a
/// matrix instruction, say). So `root` is a module, or a function that nothing calls.
///
/// The arith, math, scf and vector dialects must be loaded. Different roots in one context may be
/// expanded at the same time.
void expandMath(mlir::Operation *root);

/// Replaces each op of one result for which `rewrite` gives a value.
void rewriteEach(
    mlir::Operation *root,
    llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::Operation *)> rewrite);

} // namespace tensmith
