// Ops that choose elements by data.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

using enum ElementType;

size_t axisOfInput(Node &node) { return node.axis(node.integer("axis", 0), node.value(0).rank()); }

Index resolvePosition(Node &node, const Number &position, const Dim &size) {
  Index index = position.value + isNegative(position) * size;
  node.builder.require(min(index, size - 1 - index),
                       "index {} is out of range for a dimension of {}", {position.value, size});
  return index;
}

Values lowerGather(Node &node) {
  const Value &x = node.value(0), &positions = node.value(1);
  size_t axis = axisOfInput(node);
  // Known positions make a view if there is one of them, or if the result can be known too.
  bool isView = positions.elements() && isInteger(positions.type()) &&
                (positions.elements()->size() == 1 || x.elements());
  if (!isView)
    return {gather(node.tensor(0), node.tensor(1), axis)};
  Exprs indices;
  for (const Number &position : *positions.elements())
    indices.push_back(resolvePosition(node, position, x.shape()[axis]));
  Shape shape = join(takeFront(x.shape(), axis), positions.shape(), dropFront(x.shape(), axis + 1));
  Axes replaced = axisRange(axis, axis + positions.rank());
  if (indices.size() == 1)
    return {x.rearranged(node.builder, {shape, [&](Indices i) {
                                          return insertAt(dropAxes(i, replaced), axis, indices[0]);
                                        }})};
  std::optional<Value> folded = tabulate(x.type(), shape, [&](Indices i) {
    Index index = indices[linearize(pickAxes(i, replaced), positions.shape()).constantTerm()];
    return index.isConstant() ? Folded(x.element(insertAt(dropAxes(i, replaced), axis, index)))
                              : std::nullopt;
  });
  return {folded ? *folded : gather(node.tensor(0), node.tensor(1), axis)};
}

Values lowerGatherElements(Node &node) {
  return {gatherElements(node.tensor(0), node.tensor(1), axisOfInput(node))};
}

Values lowerGatherNd(Node &node) {
  size_t batchRank = node.axis(node.integer("batch_dims", 0), node.value(1).rank());
  requireMinRank(node.tensor(0), batchRank, "the data");
  return {gatherNd(node.tensor(0), node.tensor(1), batchRank)};
}

BinaryFunction combinerOf(Node &node) {
  return node.choice<BinaryFunction>("reduction", {{"none", nullptr},
                                                   {"add", std::plus()},
                                                   {"mul", std::multiplies()},
                                                   {"max", maximum},
                                                   {"min", minimum}});
}

Values lowerScatterElements(Node &node) {
  return {scatterElements(node.tensor(0), node.tensor(1), node.tensor(2), axisOfInput(node),
                          combinerOf(node))};
}

Values lowerScatterNd(Node &node) {
  return {scatterNd(node.tensor(0), node.tensor(1), node.tensor(2), combinerOf(node))};
}

Values lowerTensorScatter(Node &node) {
  Builder &builder = node.builder;
  Tensor cache = node.tensor(0), update = node.tensor(1), starts = node.optionalTensor(2);
  size_t axis = node.axis(node.integer("axis", -2), cache.rank());
  bool wraps = node.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  requireType(update, cache.type(), "the update");
  requireRank(update, cache.rank(), "the update");
  requireShape(update, replaceAt(cache.shape(), axis, update.dim(axis)), "the update");
  if (starts)
    requireShape(starts, {cache.dim(0)}, "the write indices");
  return {builder.scatter({cache}, update.shape(), [&](Indices i) {
    Index position =
        starts ? i[axis] + builder.indexFrom(convert(starts.at({i[0]}), I64)) : i[axis];
    return Builder::Update{replaceAt(i, axis, wraps ? mod(position, cache.dim(axis)) : position),
                           {update.at(i)}};
  })[0]};
}

Values lowerOneHot(Node &node) {
  Builder &builder = node.builder;
  Tensor positions = node.tensor(0), values = node.tensor(2);
  requireShape(values, {2}, "the values");
  size_t axis = node.axis(node.integer("axis", -1), positions.rank() + 1);
  const Value &given = node.value(1);
  Folded known = given.elements() && given.elements()->size() == 1
                     ? foldCast(given.elements()->front(), given.type(), I64)
                     : std::nullopt;
  Dim depth = known ? known->value : builder.readBack(convert(node.scalar(1), I64));
  builder.require(depth, "a depth of {} is negative", {depth});
  return {builder.map(insertAt(positions.shape(), axis, depth), [&](Indices i) {
    Scalar position = convert(positions.at(dropAxes(i, {axis})), I64);
    if (node.opset >= 11)
      position = select(position < 0, position + builder.valueOf(depth), position);
    return select(position == builder.valueOf(i[axis]), values.at({1}), values.at({0}));
  })};
}

Values lowerTrilu(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.tensor(0);
  requireMinRank(x, 2, "the input");
  Expr diagonal = node.has(1) ? node.integer(1).value : 0;
  bool upper = node.flag("upper", true);
  return {builder.map(x.shape(), [&](Indices i) {
    Expr above = i.back() - i[i.size() - 2] - diagonal;
    return select(builder.holds({upper ? above : -above}), x.at(i), 0);
  })};
}

Values lowerNonZero(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.tensor(0), positions = truePositions(x);
  return {builder.map({static_cast<int64_t>(x.rank()), positions.dim(0)}, [&](Indices i) {
    Exprs indices = delinearize(builder.indexFrom(positions.at({i[1]})), x.shape());
    Scalar result = constantScalar(builder, I64, 0);
    for (int64_t axis = 0; axis < std::ssize(indices); ++axis)
      result = select(builder.holds({i[0] - axis}), builder.valueOf(indices[axis]), result);
    return result;
  })};
}

Values lowerCompress(Node &node) {
  Tensor x = node.tensor(0), mask = node.tensor(1);
  requireRank(mask, 1, "the condition");
  size_t axis = node.has("axis") ? axisOfInput(node) : 0;
  if (!node.has("axis"))
    x = reshape(x, {product(x.shape())});
  return {gather(x, truePositions(slice(mask, 0, {0, min(mask.dim(0), x.dim(axis))})), axis)};
}

Values lowerReverseSequence(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.tensor(0), lengths = node.tensor(1);
  Axes axes = node.axes({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, x.rank());
  size_t batch = axes[0], time = axes[1];
  requireShape(lengths, {x.dim(batch)}, "the sequence lengths");
  return {builder.map(x.shape(), [&](Indices i) {
    Scalar length = minimum(convert(lengths.at({i[batch]}), I64), builder.valueOf(x.dim(time)));
    Scalar step = builder.valueOf(i[time]);
    return x.at(
        replaceAt(i, time, builder.indexFrom(select(step < length, length - 1 - step, step))));
  })};
}

constexpr Rule kRules[] = {
    {"Compress", lowerCompress},
    {"Gather", lowerGather},
    {"GatherElements", lowerGatherElements},
    {"GatherND", lowerGatherNd},
    {"NonZero", lowerNonZero},
    {"OneHot", lowerOneHot},
    {"ReverseSequence", lowerReverseSequence},
    {"Scatter", lowerScatterElements},
    {"ScatterElements", lowerScatterElements},
    {"ScatterND", lowerScatterNd},
    {"TensorScatter", lowerTensorScatter},
    {"Trilu", lowerTrilu},
};

} // namespace

Rules indexingRules() { return kRules; }

} // namespace tensmith::onnx
