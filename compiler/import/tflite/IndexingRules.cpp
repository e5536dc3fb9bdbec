// Ops whose positions come from data.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Unique.h"
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

/// Converters pick sizes out of shapes.
std::optional<Value> gatherKnown(const Value &x, const Value &positions) {
  if (!x.elements() || !positions.elements() || x.rank() != 1)
    return std::nullopt;
  return onnx::tabulate(x.type(), positions.shape(), [&](Indices i) -> onnx::Folded {
    std::optional<int64_t> position = positions.element(i).value.constant();
    if (position >= 0 && position < std::ssize(*x.elements()))
      return x.element({*position});
    return std::nullopt;
  });
}

Values lowerGather(const Node &node) {
  enum { Axis, BatchRank };
  Builder &builder = node.builder;
  Tensor positions = node.tensor(1);
  requireInteger(positions, "the indices");
  size_t axis = node.axis(node.options.scalar<int32_t>(Axis), node.value(0).rank());
  int64_t batch = node.options.scalar<int32_t>(BatchRank);
  batch += batch < 0 ? positions.rank() : 0;
  if (batch < 0 || static_cast<size_t>(batch) > std::min(axis, positions.rank()))
    node.fail("cannot have {} batch axes", node.options.scalar<int32_t>(BatchRank));
  if (std::optional<Value> known = gatherKnown(node.value(0), node.value(1)))
    return {*known};
  Tensor x = node.stored(0);
  if (batch == 0)
    return {gather(x, positions, axis)};

  Shape own = dropFront(positions.shape(), batch);
  requireShape(positions, join(takeFront(x.shape(), batch), own), "the indices");
  builder.require(x.dim(axis) - 1, "cannot gather from an empty axis");
  Axes replaced = axisRange(axis, axis + own.size());
  return {builder.map(mergeAxes(dropAxes(x.shape(), {axis}), own, replaced), [&](Indices i) {
    Scalar position = convert(positions.at(join(takeFront(i, batch), pickAxes(i, replaced))), I64);
    Index index = builder.indexFrom(clamp(position, 0, builder.valueOf(x.dim(axis) - 1)));
    return x.at(insertAt(dropAxes(i, replaced), axis, index));
  })};
}

Values lowerGatherNd(const Node &node) { return {gatherNd(node.stored(0), node.tensor(1), 0)}; }

Values lowerEmbeddingLookup(const Node &node) {
  Tensor table = isFloat(node.resultType()) ? real(node, 1) : node.tensor(1);
  requireMinRank(table, 1, "the table");
  return {convert(gather(table, node.tensor(0), 0), node.resultType())};
}

Values lowerScatterNd(const Node &node) {
  Tensor updates = node.tensor(1);
  return {scatterNd(full(node.builder, updates.type(), node.sizes(2), 0), node.tensor(0), updates,
                    std::plus())};
}

Values lowerSparseToDense(const Node &node) {
  Builder &builder = node.builder;
  Tensor positions = node.tensor(0), values = node.stored(2);
  if (positions.rank() < 2)
    positions = reshape(positions, {product(positions.shape()), 1});
  Tensor defaults = rearrange(node.scalar(3), broadcastView(builder, {}, node.sizes(1)));
  values = rearrange(values, broadcastView(builder, values.shape(), {positions.dim(0)}));
  return {scatterNd(defaults, positions, values, {})};
}

Values lowerDynamicUpdateSlice(const Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.stored(0), update = node.stored(1), starts = node.tensor(2);
  requireType(update, x.type(), "the update");
  requireRank(update, x.rank(), "the update");
  requireShape(starts, {static_cast<int64_t>(x.rank())}, "the start");
  for (size_t axis = 0; axis < x.rank(); ++axis)
    builder.require(x.dim(axis) - update.dim(axis), "an update of {} does not fit in {} elements",
                    {update.dim(axis), x.dim(axis)});
  return {builder.scatter({x}, update.shape(), [&](Indices i) {
    Exprs position = i;
    for (int64_t axis = 0; axis < std::ssize(position); ++axis)
      if (Dim room = x.dim(axis) - update.dim(axis); room != Expr(0))
        position[axis] +=
            builder.indexFrom(clamp(convert(starts.at({axis}), I64), 0, builder.valueOf(room)));
    return Builder::Update{position, {update.at(i)}};
  })[0]};
}

Values lowerOneHot(const Node &node) {
  Tensor positions = node.tensor(0), on = node.scalar(2), off = node.scalar(3);
  size_t axis = node.axis(node.options.scalar<int32_t>(0), positions.rank() + 1);
  Shape shape = insertAt(positions.shape(), axis, node.size(node.integer(1)));
  return {node.builder.map(shape, [&](Indices i) {
    Scalar position = convert(positions.at(dropAxes(i, {axis})), I64);
    return select(position == node.builder.valueOf(i[axis]), on.at({}), off.at({}));
  })};
}

Values lowerReverseSequence(const Node &node) {
  enum { SequenceAxis, BatchAxis };
  Builder &builder = node.builder;
  Tensor x = node.stored(0), lengths = node.tensor(1);
  size_t axis = node.axis(node.options.scalar<int32_t>(SequenceAxis), x.rank());
  size_t batch = node.axis(node.options.scalar<int32_t>(BatchAxis), x.rank());
  requireShape(lengths, {x.dim(batch)}, "the lengths");
  return {builder.map(x.shape(), [&](Indices i) {
    Scalar length = minimum(convert(lengths.at({i[batch]}), I64), builder.valueOf(x.dim(axis)));
    Scalar step = builder.valueOf(i[axis]);
    return x.at(
        replaceAt(i, axis, builder.indexFrom(select(step < length, length - 1 - step, step))));
  })};
}

Values lowerWhere(const Node &node) {
  Builder &builder = node.builder;
  Tensor mask = node.tensor(0), positions = truePositions(mask);
  int64_t rank = mask.rank();
  return {builder.map({positions.dim(0), rank}, [&](Indices i) {
    Scalar rest = positions.at({i[0]}), coordinate = rest;
    for (int64_t axis = rank - 1; axis >= 0; --axis) {
      Scalar size = builder.valueOf(mask.dim(axis));
      coordinate = select(builder.holds({axis - i[1]}), rest % size, coordinate);
      rest = rest / size;
    }
    return coordinate;
  })};
}

Values lowerUnique(const Node &node) {
  Tensor x = node.tensor(0);
  requireRank(x, 1, "the input");
  Distinct distinct = findDistinct(x, 0, false);
  return {gather(x, distinct.firstPositions, 0), convert(distinct.numbers, node.resultType(1))};
}

Values lowerBucketize(const Node &node) {
  std::vector<float> list = node.options.list<float>(0);
  Tensor x = node.tensor(0);
  Tensor boundaries =
      node.builder.constant(F32, {std::ssize(list)}, std::as_bytes(std::span(list)));
  ElementType type = x.type() == F64 ? F64 : F32;
  return {reduce(node.builder, x.shape(), boundaries.shape(), I32, Reduction::Sum,
                 [&](Indices i, Indices k) {
                   return ~(convert(x.at(i), type) < convert(boundaries.at(k), type));
                 })};
}

/// `diagonal` in place of that of the matrices in `x`.
Tensor withDiagonal(Tensor x, Tensor diagonal) {
  requireMinRank(x, 2, "the input");
  size_t row = x.rank() - 2;
  requireShape(diagonal, join(takeFront(x.shape(), row), {min(x.dim(row), x.dim(row + 1))}),
               "the diagonal");
  return x.builder().map(x.shape(), [&](Indices i) {
    Exprs guards = {i[row] - i.back(), i.back() - i[row]};
    return select(x.builder().holds(guards), diagonal.atIf(takeFront(i, row + 1), guards), x.at(i));
  });
}

Values lowerMatrixDiag(const Node &node) {
  Tensor diagonal = node.stored(0);
  requireMinRank(diagonal, 1, "the diagonal");
  Shape shape = join(diagonal.shape(), {diagonal.shape().back()});
  return {withDiagonal(full(node.builder, diagonal.type(), shape, 0), diagonal)};
}

constexpr Rule kRules[] = {
    {"BUCKETIZE", lowerBucketize},
    {"DYNAMIC_UPDATE_SLICE", lowerDynamicUpdateSlice},
    {"EMBEDDING_LOOKUP", lowerEmbeddingLookup},
    {"GATHER", lowerGather},
    {"GATHER_ND", lowerGatherNd},
    {"MATRIX_DIAG", lowerMatrixDiag},
    {"MATRIX_SET_DIAG",
     [](const Node &node) { return Values{withDiagonal(node.stored(0), node.stored(1))}; }},
    {"ONE_HOT", lowerOneHot},
    {"REVERSE_SEQUENCE", lowerReverseSequence},
    {"SCATTER_ND", lowerScatterNd},
    {"SPARSE_TO_DENSE", lowerSparseToDense},
    {"UNIQUE", lowerUnique},
    {"WHERE", lowerWhere},
};

} // namespace

Rules indexingRules() { return kRules; }

} // namespace tensmith::tflite
