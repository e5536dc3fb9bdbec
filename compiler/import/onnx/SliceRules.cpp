// Slices and pads.
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/import/onnx/AxisChoice.h"
#include "compiler/import/onnx/Rules.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;

/// A list that became an input in `opset`. Its numbers are small enough to add.
Numbers integersFrom(Node &node, Name attribute, size_t input, int64_t opset) {
  if (node.opset >= opset)
    return node.integers(input);
  Numbers numbers;
  for (int64_t number : node.integers(attribute))
    numbers.push_back({std::clamp(number, INT64_MIN / 4, INT64_MAX / 4)});
  return numbers;
}

/// A bound of a slice, counted from the front but not yet clamped.
Expr resolveBound(const Number &bound, const Dim &size) {
  // Exporters write "to the end" as the largest 32-bit or 64-bit integer.
  if (std::optional<int64_t> constant = bound.value.constant(); constant && !size.isConstant()) {
    if (*constant >= INT32_MAX)
      return size;
    if (*constant <= -INT32_MAX)
      return -1;
  }
  return bound.value + isNegative(bound) * size;
}

Slice resolveSlice(const Number &start, const Number &end, int64_t step, const Dim &size) {
  Expr first = resolveBound(start, size), last = resolveBound(end, size);
  if (!start.isNonNegative())
    first = max(first, 0);
  if (step < 0) {
    first = min(first, size - 1);
    return {first, ceilDiv(max(first - max(last, -1), 0), -step), step};
  }
  Expr span = min(last, size) - first;
  bool isWholePrefix = first == Expr(0) && end.isNonNegative();
  return {first, ceilDiv(isWholePrefix ? span : max(span, 0), step), step};
}

/// For axes or steps that depend on data. A kernel resolves the bounds.
Values sliceByData(Node &node) {
  Builder &builder = node.builder;
  const Shape &shape = node.value(0).shape();
  Tensor starts = convert(node.tensor(1), I64), ends = convert(node.tensor(2), I64);
  Tensor steps = node.has(4) ? convert(node.tensor(4), I64) : full(builder, I64, starts.shape(), 1);
  Axes axes = axisRange(0, shape.size());
  if (!node.has(3)) {
    axes.resize(std::min<size_t>(node.integerCount(1), axes.size()));
  } else if (node.isConstant(3)) {
    axes = node.axes(node.constantIntegers(3), shape.size());
  } else {
    AxisChoice choice(node, 3, shape.size());
    starts = choice.spread(starts, full(builder, I64, {std::ssize(shape)}, 0));
    ends = choice.spread(ends, vectorOf(builder, shape));
    steps = choice.spread(steps, full(builder, I64, {std::ssize(shape)}, 1));
  }
  for (Tensor list : {starts, ends, steps})
    requireShape(list, {std::ssize(axes)}, "each of the starts, ends and steps");
  requireAll(elementwise(steps, [](Scalar step) { return step != 0; }), "a step cannot be 0");

  Tensor sizes = vectorOf(builder, pickAxes(shape, axes));
  Tensors resolved = builder.mapMany(sizes.shape(), [&](Indices i) {
    Scalar size = sizes.at(i), step = clamp(steps.at(i), -size - 1, size + 1);
    Scalar backward = convert(step < 0, I64);
    auto bound = [&](Scalar given, ScalarOrNumber least) {
      return clamp(select(given < 0, given + size, given), least, size - backward);
    };
    Scalar first = bound(starts.at(i), 0), end = bound(ends.at(i), -backward);
    return Scalars{first, step, ((end - first) * sign(step) + abs(step) - 1) / abs(step)};
  });
  Shape counts = mergeAxes(dropAxes(shape, axes), readBackAll(resolved[2]), axes);
  Tensor x = node.tensor(0);
  return {builder.map(counts, [&](Exprs i) {
    for (size_t n = 0; n < axes.size(); ++n)
      i[axes[n]] = builder.indexFrom(resolved[0].at({n}) +
                                     resolved[1].at({n}) * builder.valueOf(i[axes[n]]));
    return x.at(i);
  })};
}

Values lowerSlice(Node &node) {
  if ((node.has(3) && !node.isConstant(3)) || (node.has(4) && !node.isConstant(4)))
    return sliceByData(node);
  const Shape &shape = node.value(0).shape();
  Numbers starts = integersFrom(node, "starts", 1, 10), ends = integersFrom(node, "ends", 2, 10);
  Axes axes = node.axes(node.constantsFrom("axes", 3), shape.size());
  if (axes.empty())
    axes = axisRange(0, std::min(starts.size(), shape.size()));
  std::vector<int64_t> steps =
      node.has(4) ? node.constantIntegers(4) : std::vector<int64_t>(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    node.fail("there are {} starts, {} ends and {} steps for {} axes", starts.size(), ends.size(),
              steps.size(), axes.size());
  std::vector<Slice> slices;
  for (const Dim &size : shape)
    slices.push_back({0, size});
  for (size_t n = 0; n < axes.size(); ++n) {
    if (steps[n] == 0)
      node.fail("a step cannot be 0");
    Slice &slice = slices[axes[n]] = resolveSlice(starts[n], ends[n], steps[n], shape[axes[n]]);
    // A bound from data may be far past any size, which a kernel with 32-bit indices cannot take.
    if (node.opset >= 10 && !(node.value(1).elements() && node.value(2).elements())) {
      slice.start = nameSize(node.builder, max(min(slice.start, shape[axes[n]]), 0));
      slice.count = nameSize(node.builder, slice.count);
    }
  }
  return {node.value(0).rearranged(node.builder, sliceView(slices))};
}

/// The pads of every axis, from those of axes that depend on data.
Value padsOfAllAxes(Node &node) {
  int64_t rank = std::ssize(node.value(0).shape());
  AxisChoice choice(node, 3, rank);
  Tensor pads = reshape(node.tensor(1), {2, product(node.value(3).shape())});
  Tensor zeros = full(node.builder, I64, {rank}, 0);
  return tensmith::concatenate(
      {choice.spread(selectAt(pads, 0, 0), zeros), choice.spread(selectAt(pads, 0, 1), zeros)}, 0);
}

Values lowerPad(Node &node) {
  if (node.value(0).dataType().isSmall())
    return node.lowerStored();
  if (node.has(3) && !node.isConstant(3))
    return node.lowerAs(
        "Pad", {node.value(0), padsOfAllAxes(node), node.has(2) ? node.value(2) : Value()});
  Builder &builder = node.builder;
  Tensor x = node.tensor(0), value;
  Axes axes = node.has(3) ? node.axes(node.constantIntegers(3), x.rank()) : axisRange(0, x.rank());
  Exprs amounts;
  for (const Number &amount : integersFrom(node, "pads", 1, 11))
    amounts.push_back(amount.value);
  if (node.opset < 11) {
    Value fill(F32, {}, {Number::ofReal(node.real("value", 0))});
    if (fill.element({}).asReal() != 0)
      value = convert(fill.tensor(builder), x.type());
  } else {
    auto isZero = [](const Number &n) { return n.isConstant() && n.asReal() == 0; };
    const Numbers *known = node.has(2) ? node.value(2).elements() : nullptr;
    if (node.has(2) && !(known && std::ranges::all_of(*known, isZero)))
      value = node.scalar(2);
  }
  if (amounts.size() != 2 * axes.size())
    node.fail("there are {} pads for {} axes", amounts.size(), axes.size());
  Exprs zeros(x.rank() - axes.size());
  Shape before = mergeAxes(zeros, takeFront(amounts, axes.size()), axes);
  Shape after = mergeAxes(zeros, dropFront(amounts, axes.size()), axes);
  auto border = node.choice<std::optional<Border>>("mode", {{"constant", std::nullopt},
                                                            {"edge", Border::Edge},
                                                            {"reflect", Border::Reflect},
                                                            {"wrap", Border::Wrap}});
  return {border ? pad(x, before, after, *border) : pad(x, before, after, value)};
}

Values lowerCenterCropPad(Node &node) {
  Tensor x = node.tensor(0);
  Axes axes =
      node.has("axes") ? node.axes(node.integers("axes"), x.rank()) : axisRange(0, x.rank());
  Shape sizes = node.sizes(1), before(x.rank()), after(x.rank());
  if (sizes.size() != axes.size())
    node.fail("there are {} sizes for {} axes", sizes.size(), axes.size());
  for (size_t n = 0; n < axes.size(); ++n) {
    Dim growth = sizes[n] - x.dim(axes[n]);
    before[axes[n]] = floorDiv(max(growth, 0), 2) - floorDiv(max(-growth, 0), 2);
    after[axes[n]] = growth - before[axes[n]];
  }
  return {pad(x, before, after)};
}

constexpr Rule kRules[] = {
    {"CenterCropPad", lowerCenterCropPad},
    {"Pad", lowerPad},
    {"Slice", lowerSlice},
};

} // namespace

Rules sliceRules() { return kRules; }

} // namespace tensmith::onnx
