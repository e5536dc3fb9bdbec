// Arithmetic on shapes and indices, and the checks that the op library shares.
#pragma once

#include "compiler/builder/Builder.h"
#include "compiler/graph/Domain.h"

namespace tensmith {

/// Distinct, and in range.
using Axes = std::vector<size_t>;

Exprs join(Exprs front, const Exprs &middle, const Exprs &back = {});
Exprs takeFront(const Exprs &list, size_t count);
Exprs dropFront(const Exprs &list, size_t count);
Exprs replaceAt(Exprs list, size_t axis, const Expr &value);
Exprs insertAt(Exprs list, size_t axis, const Expr &value);
Exprs pickAxes(const Exprs &list, const Axes &axes);
Exprs dropAxes(const Exprs &list, const Axes &axes);
/// The inverse of splitting a list by `dropAxes` and `pickAxes`.
Exprs mergeAxes(const Exprs &kept, const Exprs &picked, const Axes &axes);
/// `begin`, ..., `end - 1`.
Axes axisRange(size_t begin, size_t end);

/// A condition for Builder::require.
inline Expr equals(const Expr &a, const Expr &b) { return min(a - b, b - a); }

// Broadcasting, by NumPy's rules: shapes align at their ends, and a 1 stretches.

Shape broadcastShapes(Builder &builder, const Shape &a, const Shape &b);
/// Demands that `from` stretches to `to`.
void requireBroadcast(Builder &builder, const Shape &from, const Shape &to);
/// Where element `indices` of shape `to` comes from in `from`.
Exprs broadcastIndices(const Shape &from, const Shape &to, Indices indices);
inline Scalar broadcastAt(Tensor x, const Shape &to, Indices indices) {
  return x.at(broadcastIndices(x.shape(), to, indices));
}

// Checks. `role` names the tensor in the message, and is never the user's text.

void requireRank(Tensor x, size_t rank, std::string_view role);
void requireMinRank(Tensor x, size_t rank, std::string_view role);
void requireShape(Tensor x, const Shape &shape, std::string_view role);
void requireType(Tensor x, ElementType type, std::string_view role);
void requireFloat(Tensor x, std::string_view role);
void requireInteger(Tensor x, std::string_view role);

} // namespace tensmith
