// Reductions, running totals and top-k.
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/AxisChoice.h"
#include "compiler/import/onnx/Rules.h"
#include "compiler/import/onnx/Sizes.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;

Scalar square(Scalar x) { return x * x; }

template <Reduction reduction>
Tensor plain(Tensor x, const Axes &axes) {
  return reduce(x, axes, reduction);
}

/// `after(sum(before(x)))`. Either may be null. Only floats can go through `after`.
template <Scalar (*before)(Scalar), Scalar (*after)(Scalar)>
Tensor sumOf(Tensor x, const Axes &axes) {
  Tensor terms = after != nullptr && !isFloat(x.type()) ? convert(x, F64) : widen(x);
  if constexpr (before != nullptr)
    terms = elementwise(terms, before);
  Tensor sum = reduce(terms, axes, Reduction::Sum);
  if constexpr (after != nullptr)
    sum = elementwise(sum, after);
  return convert(sum, x.type());
}

Value keepAxes(Node &node, const Value &reduced, const Axes &axes) {
  if (!node.flag("keepdims", true) || axes.empty())
    return reduced;
  return reduced.rearranged(node.builder, unsqueezeView(reduced.shape(), axes));
}

/// For axes that depend on data. Each axis becomes two, one to keep and one to reduce, and the one
/// that does not apply has size 1.
Tensor reduceByData(Node &node, Tensor (*reduction)(Tensor, const Axes &)) {
  Tensor x = node.tensor(0);
  size_t rank = x.rank();
  AxisChoice choice(node, 1, rank, AxisChoice::Repeats::Allowed);
  if (!node.flag("noop_with_empty_axes"))
    choice.defaultToAll();
  Shape ones(rank, 1), kept = choice.pick(ones, x.shape()), reduced = choice.pick(x.shape(), ones);
  Tensor doubled = rearrange(x, {join(kept, reduced), [&](Exprs i) {
                                   for (size_t axis = 0; axis < rank; ++axis)
                                     i[axis] += i[rank + axis];
                                   return takeFront(i, rank);
                                 }});
  Tensor result = reduction(doubled, axisRange(rank, 2 * rank));
  if (node.flag("keepdims", true))
    return result;
  return reshape(result, choice.drop(kept, rank - std::min<size_t>(node.integerCount(1), rank)));
}

template <Tensor (*reduction)(Tensor, const Axes &), Fold fold = nullptr>
Values lowerReduce(Node &node) {
  if (node.has(1) && !node.isConstant(1))
    return {reduceByData(node, reduction)};
  const Value &x = node.value(0);
  std::vector<int64_t> given = node.constantsFrom("axes", 1);
  for (int64_t &axis : given)
    axis = static_cast<int64_t>(node.axis(axis, x.rank()));
  std::set<size_t> distinct(given.begin(), given.end());
  Axes axes(distinct.begin(), distinct.end());
  if (!node.flag("noop_with_empty_axes") && axes.empty())
    axes = axisRange(0, x.rank());
  std::optional<Value> folded =
      axes.size() == x.rank() && !isFloat(x.type()) ? foldAll(x, fold) : std::nullopt;
  return {keepAxes(node, folded ? *folded : reduction(node.tensor(0), axes), axes)};
}

template <Order order>
Values lowerArgFirst(Node &node) {
  Tensor x = node.tensor(0);
  size_t axis = node.axis(node.integer("axis", 0), x.rank());
  if (!node.flag("select_last_index"))
    return {keepAxes(node, argFirst(x, axis, order), {axis})};
  Tensor position = elementwise(argFirst(reverse(x, axis), axis, order), [&](Scalar fromEnd) {
    return node.builder.valueOf(x.dim(axis) - 1) - fromEnd;
  });
  return {keepAxes(node, position, {axis})};
}

Tensor accumulate(Node &node, Tensor x, size_t axis, Reduction reduction) {
  Builder &builder = node.builder;
  auto oriented = [&](Tensor tensor) {
    return node.flag("reverse") ? reverse(tensor, axis) : tensor;
  };
  Tensor totals = cumulative(oriented(x), axis, reduction);
  if (node.flag("exclusive")) {
    Tensor identity =
        builder.map({}, [&](Indices) { return identityOf(reduction, builder, x.type()); });
    totals = pad(totals, replaceAt(Shape(x.rank()), axis, 1), replaceAt(Shape(x.rank()), axis, -1),
                 identity);
  }
  return oriented(totals);
}

template <Reduction reduction>
Values lowerCumulative(Node &node) {
  Tensor x = node.tensor(0);
  if (node.isConstant(1))
    return {accumulate(node, x, node.axis(node.constantInteger(1), x.rank()), reduction)};
  Tensor rows = reshape(x, AxisChoice(node, 1, x.rank()).around(x.shape()));
  return {reshape(accumulate(node, rows, 1, reduction), x.shape())};
}

// A running total is kept as its greatest term, and the sum relative to that.
Values lowerLogCumSumExp(Node &node) {
  Tensor x = node.tensor(0);
  auto start = [&](Indices i) {
    Scalar term = widen(x.at(i));
    return Scalars{term, constantLike(term, 1)};
  };
  auto add = [](const Scalars &a, const Scalars &b) {
    Scalar peak = maximum(a[0], b[0]);
    auto share = [&](const Scalars &part) {
      return select(part[0] == peak, part[1], part[1] * exp(part[0] - peak));
    };
    return Scalars{peak, share(a) + share(b)};
  };
  Tensors totals =
      node.builder.scan(x.shape(), node.axis(node.integer("axis", 0), x.rank()), start, add);
  return {elementwise(totals[0], totals[1],
                      [&](Scalar peak, Scalar sum) { return convert(peak + log(sum), x.type()); })};
}

Values lowerTopK(Node &node) {
  node.ignore({"sorted"}); // Sorted is one of the orders allowed without it.
  Tensor x = node.tensor(0);
  Dim count = node.opset < 10 ? node.integer("k") : node.integer(1).value;
  Tensors top = topK(x, node.axis(node.integer("axis", -1), x.rank()), count,
                     node.flag("largest", true) ? Order::Descending : Order::Ascending);
  return {top[0], top[1]};
}

constexpr Rule kRules[] = {
    {"ArgMax", lowerArgFirst<Order::Descending>},
    {"ArgMin", lowerArgFirst<Order::Ascending>},
    {"CumProd", lowerCumulative<Reduction::Product>},
    {"CumSum", lowerCumulative<Reduction::Sum>},
    {"LogCumSumExp", lowerLogCumSumExp},
    {"ReduceL1", lowerReduce<sumOf<abs, nullptr>>},
    {"ReduceL2", lowerReduce<sumOf<square, sqrt>>},
    {"ReduceLogSum", lowerReduce<sumOf<nullptr, log>>},
    {"ReduceLogSumExp", lowerReduce<logSumExp>},
    {"ReduceMax", lowerReduce<plain<Reduction::Max>, foldMax>},
    {"ReduceMean", lowerReduce<mean>},
    {"ReduceMin", lowerReduce<plain<Reduction::Min>, foldMin>},
    {"ReduceProd", lowerReduce<plain<Reduction::Product>, foldMultiply>},
    {"ReduceSum", lowerReduce<plain<Reduction::Sum>, foldAdd>},
    {"ReduceSumSquare", lowerReduce<sumOf<square, nullptr>>},
    {"TopK", lowerTopK},
};

} // namespace

Rules reductionRules() { return kRules; }

} // namespace tensmith::onnx
