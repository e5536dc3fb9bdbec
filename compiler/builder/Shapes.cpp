#include "compiler/builder/Shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tensmith {
namespace {

bool provablyDiffer(const Dim &a, const Dim &b) { return a != b && (a - b).isConstant(); }

Dim broadcastDims(Builder &builder, const Dim &a, const Dim &b) {
  if (a == b || b == Expr(1))
    return a;
  if (a == Expr(1))
    return b;
  builder.require(max(equals(a, b), max(equals(a, 1), equals(b, 1))),
                  "cannot broadcast dimensions {} and {}", {a, b});
  return broadcastSize(a, b);
}

void failShape(Tensor x, std::string_view role, std::string_view expected) {
  x.builder().fail(fmt::format("{} must have {}, got shape {}", role, expected,
                               x.builder().describe(x.shape())));
}

void expectType(bool holds, Tensor x, std::string_view role, std::string_view expected) {
  if (!holds)
    x.builder().fail(fmt::format("{} must be {}, got {}", role, expected, nameOf(x.type())));
}

} // namespace

Exprs join(Exprs front, const Exprs &middle, const Exprs &back) {
  front.insert(front.end(), middle.begin(), middle.end());
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Exprs takeFront(const Exprs &list, size_t count) { return {list.data(), list.data() + count}; }

Exprs dropFront(const Exprs &list, size_t count) {
  return {list.data() + count, list.data() + list.size()};
}

Exprs replaceAt(Exprs list, size_t axis, const Expr &value) {
  list[axis] = value;
  return list;
}

Exprs insertAt(Exprs list, size_t axis, const Expr &value) {
  list.insert(list.begin() + static_cast<ptrdiff_t>(axis), value);
  return list;
}

Exprs pickAxes(const Exprs &list, const Axes &axes) {
  Exprs picked;
  for (size_t axis : axes)
    picked.push_back(list[axis]);
  return picked;
}

Exprs dropAxes(const Exprs &list, const Axes &axes) {
  Exprs kept;
  for (size_t axis = 0; axis < list.size(); ++axis)
    if (std::ranges::find(axes, axis) == axes.end())
      kept.push_back(list[axis]);
  return kept;
}

Exprs mergeAxes(const Exprs &kept, const Exprs &picked, const Axes &axes) {
  Exprs merged;
  auto nextKept = kept.begin();
  for (size_t axis = 0; axis < kept.size() + picked.size(); ++axis) {
    auto found = std::ranges::find(axes, axis);
    merged.push_back(found == axes.end() ? *nextKept++ : picked[found - axes.begin()]);
  }
  return merged;
}

Axes axisRange(size_t begin, size_t end) {
  Axes axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Shape broadcastShapes(Builder &builder, const Shape &a, const Shape &b) {
  size_t rank = std::max(a.size(), b.size());
  Shape lhs = join(Shape(rank - a.size(), 1), a), rhs = join(Shape(rank - b.size(), 1), b), result;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (provablyDiffer(lhs[axis], rhs[axis]) && provablyDiffer(lhs[axis], 1) &&
        provablyDiffer(rhs[axis], 1))
      builder.fail(fmt::format("cannot broadcast shapes {} and {}", builder.describe(a),
                               builder.describe(b)));
    result.push_back(broadcastDims(builder, lhs[axis], rhs[axis]));
  }
  return result;
}

void requireBroadcast(Builder &builder, const Shape &from, const Shape &to) {
  if (from.size() > to.size())
    builder.fail(fmt::format("cannot broadcast shape {} to {}", builder.describe(from),
                             builder.describe(to)));
  Shape aligned = dropFront(to, to.size() - from.size());
  for (size_t axis = 0; axis < from.size(); ++axis)
    if (from[axis] != aligned[axis] && from[axis] != Expr(1))
      builder.require(max(equals(from[axis], aligned[axis]), equals(from[axis], 1)),
                      "cannot broadcast dimension {} to {}", {from[axis], aligned[axis]});
}

Exprs broadcastIndices(const Shape &from, const Shape &to, Indices indices) {
  size_t skipped = to.size() - from.size();
  Exprs source = dropFront(indices, skipped);
  for (size_t axis = 0; axis < from.size(); ++axis)
    if (from[axis] != to[skipped + axis])
      source[axis] *= min(from[axis] - 1, 1);
  return source;
}

void requireRank(Tensor x, size_t rank, std::string_view role) {
  if (x.rank() != rank)
    failShape(x, role, fmt::format("rank {}", rank));
}

void requireMinRank(Tensor x, size_t rank, std::string_view role) {
  if (x.rank() < rank)
    failShape(x, role, fmt::format("rank {} or more", rank));
}

void requireShape(Tensor x, const Shape &shape, std::string_view role) {
  Shape actual = x.shape();
  if (!std::ranges::equal(actual, shape, std::not_fn(provablyDiffer)))
    failShape(x, role, "shape " + x.builder().describe(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (actual[axis] != shape[axis])
      x.builder().requireEqual(actual[axis], shape[axis],
                               fmt::format("dimension {} of {} must be {{}}, got {{}}", axis, role),
                               {shape[axis], actual[axis]});
}

void requireType(Tensor x, ElementType type, std::string_view role) {
  expectType(x.type() == type, x, role, nameOf(type));
}

void requireFloat(Tensor x, std::string_view role) {
  expectType(isFloat(x.type()), x, role, "of a floating-point type");
}

void requireInteger(Tensor x, std::string_view role) {
  expectType(isInteger(x.type()), x, role, "of an integer type");
}

} // namespace tensmith
