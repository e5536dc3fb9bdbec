#include "compiler/builder/Reductions.h"

#include "compiler/builder/Views.h"

#include <cmath>

namespace tensmith {

Scalar combine(Reduction reduction, Scalar a, Scalar b) {
  if (reduction == Reduction::Sum)
    return a + b;
  if (reduction == Reduction::Product)
    return a * b;
  return reduction == Reduction::Max ? maximum(a, b) : minimum(a, b);
}

Scalar identityOf(Reduction reduction, Builder &builder, ElementType type) {
  if (reduction == Reduction::Max)
    return lowestScalar(builder, type);
  if (reduction == Reduction::Min)
    return highestScalar(builder, type);
  return constantScalar(builder, type, reduction == Reduction::Sum ? 0 : 1);
}

Tensor reduce(Builder &builder, const Shape &shape, const Shape &over, ElementType type,
              Reduction reduction, const Builder::Summand<Scalar> &element) {
  return builder.reduce(
      shape, over, [&](Indices i, Indices k) { return Scalars{convert(element(i, k), type)}; },
      [&] { return Scalars{identityOf(reduction, builder, type)}; },
      [&](const Scalars &a, const Scalars &b) {
        return Scalars{combine(reduction, a[0], b[0])};
      })[0];
}

Tensors reduceToFirst(Builder &builder, const Shape &shape, const Shape &over, ElementType type,
                      Order order, const Builder::Summand<Scalars> &element) {
  bool descending = order == Order::Descending;
  auto identity = [&] {
    return Scalars{identityOf(descending ? Reduction::Max : Reduction::Min, builder, type),
                   highestScalar(builder, ElementType::I64)};
  };
  return builder.reduce(shape, over, element, identity, [&](const Scalars &a, const Scalars &b) {
    Scalar before = (descending ? a[0] > b[0] : a[0] < b[0]) | (isNan(a[0]) & ~isNan(b[0]));
    Scalar tied = (a[0] == b[0]) | (isNan(a[0]) & isNan(b[0]));
    Scalar wins = before | (tied & (a[1] < b[1]));
    return Scalars{select(wins, a[0], b[0]), select(wins, a[1], b[1])};
  });
}

Tensor reduce(Tensor x, const Axes &axes, Reduction reduction) {
  if (axes.empty())
    return x;
  Tensor result =
      reduce(x.builder(), dropAxes(x.shape(), axes), pickAxes(x.shape(), axes), widened(x.type()),
             reduction, [&](Indices i, Indices k) { return x.at(mergeAxes(i, k, axes)); });
  return convert(result, x.type());
}

Tensor mean(Tensor x, const Axes &axes) {
  Dim count = product(pickAxes(x.shape(), axes));
  ElementType accumulator = isSigned(x.type())     ? ElementType::I64
                            : isUnsigned(x.type()) ? ElementType::U64
                                                   : widened(x.type());
  return elementwise(reduce(convert(x, accumulator), axes, Reduction::Sum), [&](Scalar sum) {
    Scalar divisor = count.isConstant() ? constantLike(sum, *count.constant())
                                        : convert(x.builder().valueOf(count), accumulator);
    return convert(sum / divisor, x.type());
  });
}

Tensor logSumExp(Tensor x, const Axes &axes) {
  Tensor wide = widen(x);
  Tensor shift = elementwise(reduce(wide, axes, Reduction::Max),
                             [](Scalar peak) { return select(abs(peak) < HUGE_VAL, peak, 0); });
  Tensor terms = withReduced(wide, shift, axes, [](Scalar a, Scalar b) { return exp(a - b); });
  return elementwise(reduce(terms, axes, Reduction::Sum), shift,
                     [&](Scalar sum, Scalar peak) { return convert(log(sum) + peak, x.type()); });
}

Tensor argFirst(Tensor x, size_t axis, Order order) {
  Builder &builder = x.builder();
  builder.require(x.dim(axis) - 1, "an empty axis has no greatest or least element");
  Shape shape = dropAxes(x.shape(), {axis});
  // One word holds a short integer above its position, and takes one instruction to compare.
  constexpr int64_t kPositions = 1 << 15;
  if (isInteger(x.type()) && storageBytes(x.type()) <= 2 &&
      provablyNonNegative(kPositions - x.dim(axis))) {
    Tensor least = reduce(builder, shape, {x.dim(axis)}, ElementType::I32, Reduction::Min,
                          [&](Indices i, Indices k) {
                            Scalar value = convert(x.at(insertAt(i, axis, k[0])), ElementType::I32);
                            return ((order == Order::Descending ? ~value : value) * kPositions) |
                                   convert(builder.valueOf(k[0]), ElementType::I32);
                          });
    return elementwise(
        least, [&](Scalar word) { return convert(word & (kPositions - 1), ElementType::I64); });
  }
  return reduceToFirst(builder, shape, {x.dim(axis)}, x.type(), order, [&](Indices i, Indices k) {
    return Scalars{x.at(insertAt(i, axis, k[0])), builder.valueOf(k[0])};
  })[1];
}

Tensor withReduced(Tensor x, Tensor reduced, const Axes &axes, const BinaryFunction &function) {
  return x.builder().map(
      x.shape(), [&](Indices i) { return function(x.at(i), reduced.at(dropAxes(i, axes))); });
}

Tensor cumulative(Tensor x, size_t axis, Reduction reduction) {
  Tensors results = x.builder().scan(
      x.shape(), axis, [&](Indices i) { return Scalars{widen(x.at(i))}; },
      [&](const Scalars &a, const Scalars &b) { return Scalars{combine(reduction, a[0], b[0])}; });
  return convert(results[0], x.type());
}

Tensors topK(Tensor x, size_t axis, const Dim &count, Order order) {
  Builder &builder = x.builder();
  builder.require(min(count, x.dim(axis) - count), "cannot take {} of {} elements",
                  {count, x.dim(axis)});
  Tensor positions = builder.map(x.shape(), [&](Indices i) { return builder.valueOf(i[axis]); });
  auto less = [](Scalar a, Scalar b) { return (a < b) | (~isNan(a) & isNan(b)); };
  Tensors sorted = builder.sort({x, positions}, axis, [&](const Scalars &a, const Scalars &b) {
    return order == Order::Ascending ? less(a[0], b[0]) : less(b[0], a[0]);
  });
  return {slice(sorted[0], axis, {0, count}), slice(sorted[1], axis, {0, count})};
}

} // namespace tensmith
