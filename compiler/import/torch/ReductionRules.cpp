// Ops that combine or order the elements along axes.
#include "compiler/builder/Reductions.h"
#include "compiler/import/torch/Rules.h"

namespace tensmith::torch {
namespace {

using enum Reduction;

/// The axes that a call reduces, and whether it keeps them with a size of 1.
struct Reduced {
  Axes axes;
  bool keepsAxes = false;

  Tensor shaped(Tensor result) const { return keepsAxes ? unsqueeze(result, axes) : result; }
};

Reduced everyAxis(Call &call) { return {axisRange(0, call.tensor(0).rank())}; }

/// From the second operand, where none means all, and the operand `keeps`.
template <size_t keeps = 2>
Reduced givenAxes(Call &call) {
  Axes axes = call.has(1) ? call.axes(1, call.tensor(0).rank()) : Axes();
  std::ranges::sort(axes);
  return {axes.empty() ? everyAxis(call).axes : axes, call.flag(keeps)};
}

template <Reduction reduction, Reduced (*over)(Call &) = givenAxes>
Results fold(Call &call) {
  Reduced reduced = over(call);
  return reduced.shaped(reduce(call.tensor(0, call.type()), reduced.axes, reduction));
}

/// Unlike the others, `any` and `all` take an empty list for no axes.
template <Reduction reduction>
Results truth(Call &call) {
  bool isEmpty = call.has(1) && call.sizes(1).empty();
  Reduced reduced = isEmpty ? Reduced() : givenAxes(call);
  Tensor flags = convert(call.tensor(0, ElementType::Bool), ElementType::U8);
  return convert(reduced.shaped(convert(reduce(flags, reduced.axes, reduction), ElementType::Bool)),
                 call.type());
}

template <Tensor (*function)(Tensor, const Axes &), Reduced (*over)(Call &) = givenAxes>
Results statistic(Call &call) {
  Reduced reduced = over(call);
  return reduced.shaped(function(call.tensor(0, call.type()), reduced.axes));
}

/// Also gives the mean, if the op has a second result.
Results variance(Call &call) {
  Reduced reduced = givenAxes<3>(call);
  Tensor x = call.tensor(0, widened(call.type())), center = mean(x, reduced.axes);
  Tensor squares = withReduced(x, center, reduced.axes, [](Scalar element, Scalar middle) {
    return (element - middle) * (element - middle);
  });
  double correction = call.has(2) ? call.real(2) : 1;
  Dim count = product(pickAxes(x.shape(), reduced.axes));
  Tensors results = {elementwise(reduce(squares, reduced.axes, Sum), [&](Scalar sum) {
    return sum / relu(convert(call.builder.valueOf(count), sum.type()) - correction);
  })};
  if (call.node.op.results.size() > 1)
    results.push_back(center);
  for (Tensor &result : results)
    result = reduced.shaped(convert(result, call.type()));
  return results;
}

template <Order order>
Results position(Call &call) {
  Tensor x = call.tensor(0);
  Reduced reduced = givenAxes(call);
  if (reduced.axes.size() == 1)
    return reduced.shaped(argFirst(x, reduced.axes[0], order));
  if (reduced.axes.size() != x.rank())
    fail("expected one axis, got {}", reduced.axes.size());
  return reduced.shaped(argFirst(reshape(x, {product(x.shape())}), 0, order));
}

template <Reduction reduction, Order order>
Results valueAndPosition(Call &call) {
  Results results = fold<reduction>(call);
  results.values.push_back(position<order>(call).values[0]);
  return results;
}

template <Reduction reduction>
Results running(Call &call) {
  Tensor x = call.tensor(0, call.type());
  return x.rank() == 0 ? x : cumulative(x, call.axis(1, x.rank()), reduction);
}

Order orderOf(bool isDescending) { return isDescending ? Order::Descending : Order::Ascending; }

Results topKOp(Call &call) {
  Tensor x = call.tensor(0);
  return topK(x, call.axis(2, x.rank()), call.size(1), orderOf(call.flag(3)));
}

/// `index` is the operand with the axis.
template <size_t index>
Results sort(Call &call) {
  Tensor x = call.tensor(0);
  size_t axis = call.axis(index, x.rank());
  return topK(x, axis, x.dim(axis), orderOf(call.flag(index + 1)));
}

constexpr Rule kRules[] = {
    {"sum", fold<Sum, everyAxis>},
    {"sum.dim_IntList", fold<Sum>},
    {"prod", fold<Product, everyAxis>},
    {"prod.dim_int", fold<Product>},
    {"max amax", fold<Max>},
    {"min amin", fold<Min>},
    {"any any.dim any.dims", truth<Max>},
    {"all all.dim all.dims", truth<Min>},
    {"mean", statistic<mean, everyAxis>},
    {"mean.dim", statistic<mean>},
    {"logsumexp", statistic<logSumExp>},
    {"var.correction var_mean.correction", variance},
    {"argmax", position<Order::Descending>},
    {"argmin", position<Order::Ascending>},
    {"max.dim", valueAndPosition<Max, Order::Descending>},
    {"min.dim", valueAndPosition<Min, Order::Ascending>},
    {"cumsum", running<Sum>},
    {"cumprod", running<Product>},
    {"topk", topKOp},
    {"sort", sort<1>},
    {"sort.stable", sort<2>},
};

} // namespace

Rules reductionRules() { return kRules; }

} // namespace tensmith::torch
