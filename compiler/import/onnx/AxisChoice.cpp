#include "compiler/import/onnx/AxisChoice.h"

#include "compiler/builder/Indexing.h"
#include "compiler/builder/RunTimeShapes.h"

#include <numeric>

namespace tensmith::onnx {
namespace {

using enum ElementType;

Expr sumOf(const Exprs &terms) { return std::accumulate(terms.begin(), terms.end(), Expr(0)); }

} // namespace

AxisChoice::AxisChoice(Node &node, size_t input, size_t rank, Repeats repeats)
    : builder(node.builder), listed(node.tensor(input)) {
  requirePossible(builder, Shape(rank));
  requireInteger(listed, "the axes");
  Dim count = product(listed.shape());
  listed = reshape(listed, {count});
  Tensor times = scatterElements(full(builder, I64, {static_cast<int64_t>(rank)}, 0), listed,
                                 full(builder, I64, {count}, 1), 0, std::plus());
  isChosen = readBackAll(times);
  builder.require(sumOf(isChosen) - count, "an axis is out of range for rank {}",
                  {static_cast<int64_t>(rank)});
  for (Expr &flag : isChosen) {
    if (repeats == Repeats::Refused)
      builder.require(1 - flag, "an axis is given twice");
    else
      flag = nameSize(builder, min(flag, 1));
  }
}

void AxisChoice::defaultToAll() {
  for (Expr &flag : isChosen)
    flag = nameSize(builder, max(flag, 1 - listed.dim(0)));
}

Shape AxisChoice::pick(const Shape &ifChosen, const Shape &otherwise) const {
  Shape shape;
  for (size_t axis = 0; axis < isChosen.size(); ++axis)
    shape.push_back(
        nameSize(builder, otherwise[axis] + isChosen[axis] * (ifChosen[axis] - otherwise[axis])));
  return shape;
}

Expr AxisChoice::isNthOther(size_t axis, size_t n) const {
  Expr others = static_cast<int64_t>(axis) - sumOf(takeFront(isChosen, axis));
  return max(min(1 + equals(others, static_cast<int64_t>(n)), 1 - isChosen[axis]), 0);
}

Shape AxisChoice::drop(const Shape &shape, size_t count) const {
  builder.requireEqual(sumOf(isChosen), std::ssize(shape) - static_cast<int64_t>(count),
                       "an axis is given twice");
  Shape kept(count);
  for (size_t n = 0; n < count; ++n) {
    for (size_t axis = n; axis <= n + shape.size() - count; ++axis)
      kept[n] += isNthOther(axis, n) * shape[axis];
    kept[n] = nameSize(builder, kept[n]);
  }
  return kept;
}

Shape AxisChoice::insertOnes(const Shape &shape) const {
  Shape result = isChosen;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    for (size_t n = 0; n <= axis && n < shape.size(); ++n)
      result[axis] += isNthOther(axis, n) * shape[n];
    result[axis] = nameSize(builder, result[axis]);
  }
  return result;
}

Shape AxisChoice::around(const Shape &shape) const {
  builder.requireEqual(listed.dim(0), 1, "expected one axis, got {}", {listed.dim(0)});
  Shape parts(3);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    parts[0] += isChosen[axis] * product(takeFront(shape, axis));
    parts[1] += isChosen[axis] * shape[axis];
    parts[2] += isChosen[axis] * product(dropFront(shape, axis + 1));
  }
  for (Dim &part : parts)
    part = nameSize(builder, part);
  return parts;
}

Tensor AxisChoice::spread(Tensor values, Tensor defaults) const {
  requireShape(values, listed.shape(), "each list that goes with the axes");
  return scatterElements(defaults, listed, convert(values, defaults.type()), 0, {});
}

} // namespace tensmith::onnx
