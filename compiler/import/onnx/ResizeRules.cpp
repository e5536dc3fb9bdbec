// Resize, its predecessor Upsample, and GridSample.
#include "compiler/builder/Resize.h"
#include "compiler/import/onnx/Rules.h"

#include <algorithm>
#include <cmath>

namespace tensmith::onnx {
namespace {

using enum ElementType;

bool hasElements(Node &node, size_t input) {
  return node.has(input) && product(node.value(input).shape()) != Expr(0);
}

Numbers scalesOf(Node &node) {
  Numbers scales;
  if (node.opset < 9) {
    for (double scale : node.reals("scales"))
      scales.push_back(Number::ofReal(scale));
    return scales;
  }
  const Value &given = node.value(node.opset < 11 ? 1 : 2);
  if (!given.elements() || !isFloat(given.type()))
    node.fail("the scales must be floats that are known at compile time");
  return *given.elements();
}

/// `floor(size * scale)`, with the product rounded to F32.
Dim scaleSize(Node &node, const Dim &size, const Number &scale) {
  Builder &builder = node.builder;
  if (!scale.real)
    return floorDiv(size * scale.value, scale.divisor);
  if (!(*scale.real > 0 && *scale.real < 0x1p31))
    node.fail("a scale of {} is out of range", *scale.real);
  Folded result = foldCast(Number::ofSize(size), I64, F32);
  result = result ? foldMultiply({*result, scale}, F32) : result;
  result = result ? foldCast(*result, F32, F32) : result;
  result = result ? foldCast(*result, F32, I64) : result;
  if (result)
    return result->value;
  return builder.readBack(builder.map({}, [&](Indices) {
    return convert(convert(builder.valueOf(size), F32) * *scale.real, I64);
  }));
}

/// Replaces the sizes by those of one common scale, the least or the greatest.
void keepAspectRatio(Node &node, const Shape &shape, std::vector<ResizeAxis> &targets, bool least) {
  std::vector<double> scales;
  for (const ResizeAxis &target : targets) {
    if (!target.size.isConstant() || !shape[target.axis].isConstant() ||
        shape[target.axis] == Expr(0))
      node.fail("keep_aspect_ratio_policy needs sizes that are known at compile time");
    scales.push_back(static_cast<double>(target.size.constantTerm()) /
                     static_cast<double>(shape[target.axis].constantTerm()));
  }
  for (ResizeAxis &target : targets) {
    target.scale = least ? std::ranges::min(scales) : std::ranges::max(scales);
    target.size =
        std::llround(*target.scale * static_cast<double>(shape[target.axis].constantTerm()));
  }
}

Alignment alignmentOf(Node &node) {
  if (node.opset < 11)
    return Alignment::Origins;
  return node.choice<Alignment>("coordinate_transformation_mode",
                                {{"half_pixel", Alignment::Centers},
                                 {"half_pixel_symmetric", Alignment::CentersSymmetric},
                                 {"pytorch_half_pixel", Alignment::CentersUnlessOne},
                                 {"tf_half_pixel_for_nn", Alignment::CentersNotShifted},
                                 {"align_corners", Alignment::Corners},
                                 {"asymmetric", Alignment::Origins}});
}

std::vector<ResizeAxis> targetsOf(Node &node) {
  const Shape &shape = node.value(0).shape();
  Axes axes = node.has("axes") ? node.axes(node.integers("axes"), shape.size())
                               : axisRange(0, shape.size());
  Alignment alignment = alignmentOf(node);
  bool bySize = hasElements(node, 3);
  Shape sizes = bySize ? node.sizes(3) : Shape();
  Numbers scales = bySize ? Numbers() : scalesOf(node);
  if (size_t count = sizes.size() + scales.size(); count != axes.size())
    node.fail("there are {} scales or sizes for {} axes", count, axes.size());
  std::vector<ResizeAxis> targets;
  for (size_t n = 0; n < axes.size(); ++n)
    targets.push_back({axes[n], bySize ? sizes[n] : scaleSize(node, shape[axes[n]], scales[n]),
                       bySize ? std::nullopt : scales[n].real, alignment});
  auto least = node.choice<std::optional<bool>>(
      "keep_aspect_ratio_policy",
      {{"stretch", std::nullopt}, {"not_larger", true}, {"not_smaller", false}});
  if (bySize && least)
    keepAspectRatio(node, shape, targets, *least);
  return targets;
}

Values lowerResize(Node &node) {
  node.ignore({"extrapolation_value"}); // It and the region apply only to tf_crop_and_resize.
  enum Mode : uint8_t { Nearest, Linear, Cubic };
  Mode mode = node.choice<Mode>(
      "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}});
  Rounding rounding =
      node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                             {"round_prefer_ceil", Rounding::HalfUp},
                                             {"floor", Rounding::Down},
                                             {"ceil", Rounding::Up}});
  Filter filter{node.real("cubic_coeff_a", -0.75), node.flag("antialias"),
                node.flag("exclude_outside")};
  if (mode != Cubic)
    filter.cubic.reset();

  Tensor x = node.tensor(0);
  ElementType type = x.type();
  if (mode != Nearest && !isFloat(type))
    node.fail("only nearest mode is supported for {}", nameOf(type));
  std::vector<ResizeAxis> targets = targetsOf(node);
  // The last axis is the one that needs gathers, so it goes where the tensor is smallest.
  auto growing = std::ranges::stable_partition(targets, [&](const ResizeAxis &target) {
    return estimate(target.size) <= estimate(x.dim(target.axis));
  });
  std::ranges::reverse(growing);
  for (const ResizeAxis &target : targets) {
    bool isUnchanged = target.size == x.dim(target.axis) && target.scale.value_or(1) == 1;
    if (isUnchanged && target.alignment != Alignment::CentersNotShifted)
      continue;
    if (node.opset < 11)
      rounding = target.scale.value_or(1) < 1 ? Rounding::Up : Rounding::Down;
    x = mode == Nearest ? resizeNearest(x, target, rounding)
                        : resizeFiltered(widen(x), target, filter);
  }
  return {convert(x, type)};
}

Values lowerGridSample(Node &node) {
  using Outside = GridSampling::Outside;
  GridSampling sampling{
      node.choice<bool>("mode", {{"linear", false}, {"bilinear", false}, {"nearest", true}}),
      node.choice<Outside>(
          "padding_mode",
          {{"zeros", Outside::Zero}, {"border", Outside::Edge}, {"reflection", Outside::Reflect}}),
      node.flag("align_corners")};
  return {gridSample(node.tensor(0), node.tensor(1), sampling)};
}

constexpr Rule kRules[] = {
    {"GridSample", lowerGridSample},
    {"Resize", lowerResize},
    {"Upsample", lowerResize},
};

} // namespace

Rules resizeRules() { return kRules; }

} // namespace tensmith::onnx
