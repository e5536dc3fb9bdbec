// Bounds on the scalars inside a compute op.
#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::graph {

/// Inclusive. An integer counts as signed.
struct Interval {
  double low = -HUGE_VAL, high = HUGE_VAL;
  bool mayBeNaN = false;

  static Interval ofSigned(int bits) {
    return {-std::ldexp(1, bits - 1), std::ldexp(1, bits - 1) - 1};
  }
  static Interval ofUnsigned(int bits) { return {0, std::ldexp(1, bits) - 1}; }

  bool within(const Interval &other) const {
    return !mayBeNaN && low >= other.low && high <= other.high;
  }
  double magnitude() const { return std::max(-low, high); }
};

/// Follows `value` back through its region, the maps that it reads, and small constants.
Interval rangeOf(mlir::Value value);

/// The ops of its region that `value` is computed from, its own included.
llvm::SetVector<mlir::Operation *> sliceOf(mlir::Value value);
bool usesIndex(mlir::Value value, unsigned index);
/// Whether `expr` is proved the same through each aligned `block` of the domain's last index.
bool isSameInBlock(const Expr &expr, Domain domain, int64_t block);

} // namespace tensmith::graph
