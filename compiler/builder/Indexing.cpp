#include "compiler/builder/Indexing.h"

#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

#include <fmt/format.h>

namespace tensmith {
namespace {

Scalar wrapNegative(Scalar position, const Dim &size) {
  position = convert(position, ElementType::I64);
  return select(position < 0, position + position.builder().valueOf(size), position);
}

Index writeIndex(Scalar position, const Dim &size) {
  return position.builder().indexFrom(wrapNegative(position, size));
}

Index readIndex(Scalar position, const Dim &size) {
  Builder &builder = position.builder();
  return builder.indexFrom(clamp(wrapNegative(position, size), 0, builder.valueOf(size - 1)));
}

/// Clamping needs an element to land on.
void requireReadable(Tensor x, size_t axis, Tensor positions) {
  requireInteger(positions, "the indices");
  x.builder().require(max(x.dim(axis) - 1, -product(positions.shape())),
                      "cannot gather from an empty axis");
}

/// The number of axes of `x` that each tuple in `positions` indexes.
size_t tupleSize(Tensor x, Tensor positions, size_t batchRank) {
  requireInteger(positions, "the indices");
  requireMinRank(positions, batchRank + 1, "the indices");
  std::optional<int64_t> size = positions.shape().back().constant();
  if (!size)
    x.builder().fail("the last dimension of the indices must be known at compile time");
  requireMinRank(x, batchRank + *size, "the data");
  return *size;
}

Builder::Combiner combinerOf(const BinaryFunction &combine) {
  if (!combine)
    return {};
  return [&](const Scalars &a, const Scalars &b) { return Scalars{combine(a[0], b[0])}; };
}

} // namespace

Tensor gather(Tensor x, Tensor positions, size_t axis) {
  requireReadable(x, axis, positions);
  Shape shape = join(takeFront(x.shape(), axis), positions.shape(), dropFront(x.shape(), axis + 1));
  Axes replaced = axisRange(axis, axis + positions.rank());
  return x.builder().map(shape, [&](Indices i) {
    Index index = readIndex(positions.at(pickAxes(i, replaced)), x.dim(axis));
    return x.at(insertAt(dropAxes(i, replaced), axis, index));
  });
}

Tensor gatherElements(Tensor x, Tensor positions, size_t axis) {
  requireRank(positions, x.rank(), "the indices");
  requireReadable(x, axis, positions);
  for (size_t other = 0; other < x.rank(); ++other)
    if (other != axis)
      x.builder().require(x.dim(other) - positions.dim(other),
                          "the indices have a dimension of {} where the data has only {}",
                          {positions.dim(other), x.dim(other)});
  return x.builder().map(positions.shape(), [&](Indices i) {
    return x.at(replaceAt(i, axis, readIndex(positions.at(i), x.dim(axis))));
  });
}

Tensor gatherNd(Tensor x, Tensor positions, size_t batchRank) {
  size_t size = tupleSize(x, positions, batchRank), tupleAxis = positions.rank() - 1;
  requireShape(positions,
               join(takeFront(x.shape(), batchRank), dropFront(positions.shape(), batchRank)),
               "the indices");
  for (size_t n = 0; n < size; ++n)
    requireReadable(x, batchRank + n, positions);
  Shape shape =
      join(takeFront(positions.shape(), tupleAxis), dropFront(x.shape(), batchRank + size));
  return x.builder().map(shape, [&](Indices i) {
    Exprs source = takeFront(i, batchRank);
    for (size_t n = 0; n < size; ++n)
      source.push_back(readIndex(positions.at(insertAt(takeFront(i, tupleAxis), tupleAxis, n)),
                                 x.dim(batchRank + n)));
    return x.at(join(source, dropFront(i, tupleAxis)));
  });
}

Tensor scatterElements(Tensor x, Tensor positions, Tensor updates, size_t axis,
                       const BinaryFunction &combine) {
  requireInteger(positions, "the indices");
  requireRank(positions, x.rank(), "the indices");
  requireType(updates, x.type(), "the updates");
  requireShape(updates, positions.shape(), "the updates");
  auto update = [&](Indices i) {
    return Builder::Update{replaceAt(i, axis, writeIndex(positions.at(i), x.dim(axis))),
                           {updates.at(i)}};
  };
  return x.builder().scatter({x}, positions.shape(), update, combinerOf(combine))[0];
}

Tensor scatterNd(Tensor x, Tensor positions, Tensor updates, const BinaryFunction &combine) {
  requireInteger(positions, "the indices");
  requireMinRank(positions, 1, "the indices");
  size_t tupleAxis = positions.rank() - 1;
  // The ranks tell the tuples' size, even where the model leaves it open.
  size_t size = std::clamp<int64_t>(x.rank() + tupleAxis - updates.rank(), 0, x.rank());
  if (positions.dim(tupleAxis).isConstant())
    size = tupleSize(x, positions, 0);
  requireShape(positions, replaceAt(positions.shape(), tupleAxis, size), "the indices");
  Shape over = join(takeFront(positions.shape(), tupleAxis), dropFront(x.shape(), size));
  requireType(updates, x.type(), "the updates");
  requireShape(updates, over, "the updates");
  auto update = [&](Indices i) {
    Exprs target;
    for (size_t n = 0; n < size; ++n)
      target.push_back(
          writeIndex(positions.at(insertAt(takeFront(i, tupleAxis), tupleAxis, n)), x.dim(n)));
    return Builder::Update{join(target, dropFront(i, tupleAxis)), {updates.at(i)}};
  };
  return x.builder().scatter({x}, over, update, combinerOf(combine))[0];
}

Tensor updateAt(Tensor x, const Index &index, Tensor update) {
  Shape over = dropFront(x.shape(), 1);
  requireType(update, x.type(), "the update");
  requireShape(update, over, "the update");
  return x.builder().scatter({x}, over, [&](Indices i) {
    return Builder::Update{insertAt(i, 0, index), {update.at(i)}};
  })[0];
}

Tensor truePositions(Tensor mask) {
  Builder &builder = mask.builder();
  Tensor flags =
      reshape(convert(convert(mask, ElementType::Bool), ElementType::I64), {product(mask.shape())});
  Dim count = builder.readBack(reduce(flags, {0}, Reduction::Sum));
  Tensor seen = cumulative(flags, 0, Reduction::Sum);
  return builder.scatter({full(builder, ElementType::I64, {count}, 0)}, flags.shape(),
                         [&](Indices i) {
                           // A false element goes to -1, and is skipped.
                           return Builder::Update{{builder.indexFrom(flags.at(i) * seen.at(i) - 1)},
                                                  {builder.valueOf(i[0])}};
                         })[0];
}

} // namespace tensmith
