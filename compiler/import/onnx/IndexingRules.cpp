// Ops that choose elements by data.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Unique.h"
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

using Scatter = std::function<Tensor(Tensor x, Tensor updates, const BinaryFunction &combine)>;

/// The mean of each element and its updates. That of integers rounds down.
Tensor scatterMean(Tensor x, Tensor updates, const Scatter &scatter) {
  Builder &builder = x.builder();
  requireType(updates, x.type(), "the updates");
  auto sum = [&](Tensor a, Tensor b) { return scatter(a, b, std::plus()); };
  ElementType wide = isFloat(x.type()) ? F64 : isSigned(x.type()) ? I64 : U64;
  Tensor counts = sum(full(builder, wide, x.shape(), 1), full(builder, wide, updates.shape(), 1));
  if (storageBytes(x.type()) < 8 || isFloat(x.type()))
    return elementwise(
        sum(convert(x, wide), convert(updates, wide)), counts, [&](Scalar total, Scalar count) {
          return convert(isFloat(wide) ? total / count : (total - floorMod(total, count)) / count,
                         x.type());
        });
  // The halves of 64-bit integers are added apart, so that no sum overflows.
  auto sumOf = [&](const UnaryFunction &part) {
    return sum(elementwise(x, part), elementwise(updates, part));
  };
  Tensor highs = sumOf([](Scalar a) { return a >> 32; }),
         lows = sumOf([](Scalar a) { return a & UINT32_MAX; });
  return elementwise({highs, lows, counts}, [](const Scalars &a) {
    Scalar carried = floorMod(a[0], a[2]);
    return (((a[0] - carried) / a[2]) << 32) + ((carried << 32) + a[1]) / a[2];
  });
}

Values scatterBy(Node &node, const Scatter &scatter) {
  auto combine =
      node.choice<std::optional<BinaryFunction>>("reduction", {{"none", BinaryFunction()},
                                                               {"add", std::plus()},
                                                               {"mul", std::multiplies()},
                                                               {"max", maximum},
                                                               {"min", minimum},
                                                               {"mean", std::nullopt}});
  return {combine ? scatter(node.tensor(0), node.tensor(2), *combine)
                  : scatterMean(node.tensor(0), node.tensor(2), scatter)};
}

Values lowerScatterElements(Node &node) {
  return scatterBy(node, [&](Tensor x, Tensor updates, const BinaryFunction &combine) {
    return scatterElements(x, node.tensor(1), updates, axisOfInput(node), combine);
  });
}

Values lowerScatterNd(Node &node) {
  return scatterBy(node, [&](Tensor x, Tensor updates, const BinaryFunction &combine) {
    return scatterNd(x, node.tensor(1), updates, combine);
  });
}

Values lowerTensorScatter(Node &node) {
  if (node.value(0).dataType().isSmall())
    return node.lowerStored();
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

Values lowerUnique(Node &node) {
  Tensor x = node.tensor(0);
  size_t axis = node.has("axis") ? axisOfInput(node) : 0;
  if (!node.has("axis"))
    x = reshape(x, {product(x.shape())});
  Distinct distinct = findDistinct(x, axis, node.flag("sorted", true));
  return {gather(x, distinct.firstPositions, axis), distinct.firstPositions, distinct.numbers,
          distinct.counts};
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
    {"Unique", lowerUnique},
};

} // namespace

Rules indexingRules() { return kRules; }

} // namespace tensmith::onnx
