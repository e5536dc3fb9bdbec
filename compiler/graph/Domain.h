// The ranges of loop indices, and what follows from them.
#pragma once

#include "compiler/graph/Expr.h"

namespace tensmith {

/// A shape, or indices into one.
using Exprs = std::vector<Expr>;

/// Index `n` lies in `[0, extents[n])`. Whatever is said of a domain holds inside its loops, where
/// no extent is zero.
class Domain {
public:
  Domain() = default;
  explicit Domain(Exprs extents) : bounds(std::move(extents)) {}

  const Exprs &extents() const { return bounds; }
  unsigned size() const { return bounds.size(); }
  /// Adds an index, and returns it.
  Expr add(const Expr &extent);
  /// Forgets all but the first `count` indices.
  void truncate(unsigned count) { bounds.resize(count); }

  /// False means "not proved".
  bool provesNonNegative(const Expr &expr) const;
  /// True if `a <= b` is proved, false if `b <= a` is.
  std::optional<bool> isAtMost(const Expr &a, const Expr &b) const;

  /// Removes the divisions, remainders, minima and maxima that the ranges decide, and rejoins
  /// `n * (x / n) + x % n`.
  Expr simplify(const Expr &expr) const;
  Exprs simplify(std::span<const Expr> exprs) const;
  /// Drops the guards that always hold. Gives `{-1}` if one never does.
  Exprs simplifyGuards(std::span<const Expr> guards) const;

private:
  Exprs bounds;
};

/// Indices `first`, `first + 1`, ...
Exprs indexRange(unsigned count, unsigned first = 0);
Exprs rowMajorStrides(const Exprs &shape);
Expr dot(const Exprs &indices, const Exprs &strides);
inline Expr linearize(const Exprs &indices, const Exprs &shape) {
  return dot(indices, rowMajorStrides(shape));
}
/// The inverse of `linearize`, for a position within `shape`.
Exprs delinearize(const Expr &position, const Exprs &shape);

/// For cost models: the value when every symbol has a typical size.
double estimate(const Expr &expr);

} // namespace tensmith
