// Resize, its predecessor Upsample, GridSample and AffineGrid.
#include "compiler/builder/Resize.h"
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/builder/Warping.h"
#include "compiler/import/onnx/Rules.h"

#include <algorithm>
#include <cmath>

namespace tensmith::onnx {
namespace {

using enum ElementType;

Value scalesOf(Node &node) {
  if (node.opset >= 9)
    return node.value(node.opset < 11 ? 1 : 2);
  Numbers scales;
  for (double scale : node.reals("scales"))
    scales.push_back(Number::ofReal(scale));
  return {F32, {std::ssize(scales)}, scales};
}

Scalar real(Builder &builder, const Expr &value) { return convert(builder.valueOf(value), F32); }

/// Sets the size to `floor(size * scale + bias)`, for a scale that depends on data.
void scaleByData(ResizeAxis &target, const Dim &size, Tensor scale, double bias) {
  Builder &builder = scale.builder();
  target.runTimeScale = scale;
  target.size = builder.readBack(
      elementwise(scale, [&](Scalar x) { return real(builder, size) * x + bias; }));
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
void keepAspectRatio(Builder &builder, const Shape &shape, std::vector<ResizeAxis> &targets,
                     bool least) {
  std::vector<double> scales;
  for (const ResizeAxis &target : targets)
    if (target.size.isConstant() && shape[target.axis].constant().value_or(0) > 0)
      scales.push_back(static_cast<double>(target.size.constantTerm()) /
                       static_cast<double>(shape[target.axis].constantTerm()));
  if (scales.size() < targets.size()) {
    Tensor scale = builder.map({}, [&](Indices) {
      Scalar common = constantScalar(builder, F32, least ? HUGE_VAL : 0);
      for (const ResizeAxis &target : targets) {
        Scalar own = real(builder, target.size) / real(builder, shape[target.axis]);
        common = least ? minimum(common, own) : maximum(common, own);
      }
      return common;
    });
    for (ResizeAxis &target : targets)
      scaleByData(target, shape[target.axis], scale, 0.5);
    return;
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
                                 {"asymmetric", Alignment::Origins},
                                 {"tf_crop_and_resize", Alignment::Region}});
}

void setSizes(Node &node, std::vector<ResizeAxis> &targets, const std::optional<bool> &keepsLeast) {
  Shape sizes = node.sizes(3);
  if (sizes.size() != targets.size())
    node.fail("there are {} sizes for {} axes", sizes.size(), targets.size());
  for (size_t n = 0; n < targets.size(); ++n)
    targets[n].size = sizes[n];
  if (keepsLeast)
    keepAspectRatio(node.builder, node.value(0).shape(), targets, *keepsLeast);
}

void setScales(Node &node, std::vector<ResizeAxis> &targets) {
  Value scales = scalesOf(node);
  Tensor given = scales.tensor(node.builder);
  requireType(given, F32, "the scales");
  requireShape(given, {std::ssize(targets)}, "the scales");
  if (!scales.elements())
    requireAll(elementwise(given, [](Scalar x) { return (x > 0) & (x < 0x1p31); }),
               "a scale is out of range");
  for (size_t n = 0; n < targets.size(); ++n) {
    const Dim &size = node.value(0).shape()[targets[n].axis];
    if (!scales.elements()) {
      scaleByData(targets[n], size, selectAt(given, 0, n), 0);
      continue;
    }
    targets[n].size = scaleSize(node, size, (*scales.elements())[n]);
    targets[n].scale = (*scales.elements())[n].real;
  }
}

std::vector<ResizeAxis> targetsOf(Node &node) {
  size_t rank = node.value(0).rank();
  Alignment alignment = alignmentOf(node);
  std::vector<ResizeAxis> targets;
  for (size_t axis : node.has("axes") ? node.axes(node.integers("axes"), rank) : axisRange(0, rank))
    targets.push_back({.axis = axis, .alignment = alignment});
  auto keepsLeast = node.choice<std::optional<bool>>(
      "keep_aspect_ratio_policy",
      {{"stretch", std::nullopt}, {"not_larger", true}, {"not_smaller", false}});
  node.hasElements(3) ? setSizes(node, targets, keepsLeast) : setScales(node, targets);
  if (alignment == Alignment::Region) {
    Tensor regions = reshape(convert(node.tensor(1), F32), {2, std::ssize(targets)});
    for (size_t n = 0; n < targets.size(); ++n)
      targets[n].region = selectAt(regions, 1, n);
  }
  return targets;
}

/// Positive unless the target leaves its axis as it is. A filter that ran along the batch for
/// nothing would still spread a NaN to the next sample.
Dim changesAxis(Tensor x, const ResizeAxis &target) {
  Dim size = x.dim(target.axis);
  if (target.alignment == Alignment::CentersNotShifted || target.scale.value_or(1) != 1)
    return 1;
  Dim difference = -equals(target.size, size);
  if (!target.runTimeScale && !target.region)
    return difference;
  return x.builder().readBack(x.builder().map({}, [&](Indices) {
    Scalar changes = x.builder().valueOf(difference) > 0;
    if (target.runTimeScale)
      changes = changes | (target.runTimeScale.at({}) != 1);
    if (target.region)
      changes = changes | (target.region.at({0}) != 0) | (target.region.at({1}) != 1);
    return changes;
  }));
}

/// Before opset 11, the nearest element is the one above when shrinking.
Tensor resizeNearestOfOld(Tensor x, const ResizeAxis &target) {
  Builder &builder = x.builder();
  Dim shrinks = target.scale ? Dim(*target.scale < 1) : x.dim(target.axis) - target.size;
  auto rounded = [&](Rounding rounding) {
    return [=] { return Tensors{resizeNearest(x, target, rounding)}; };
  };
  return builder.ifElse(shrinks, rounded(Rounding::Up), rounded(Rounding::Down))[0];
}

Tensor fillOutside(Tensor resized, Tensor original, const std::vector<ResizeAxis> &targets,
                   double value) {
  Tensors inside;
  for (const ResizeAxis &target : targets)
    inside.push_back(liesInside(original, target));
  return resized.builder().map(resized.shape(), [&](Indices i) {
    Scalar element = resized.at(i);
    for (size_t n = 0; n < targets.size(); ++n)
      element = select(inside[n].at({i[targets[n].axis]}), element, value);
    return element;
  });
}

Values lowerResize(Node &node) {
  double outside = node.real("extrapolation_value", 0);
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
  if (mode != Nearest)
    x = convert(x, isFloat(type) ? widened(type) : storageBytes(type) < 4 ? F32 : F64);
  std::vector<ResizeAxis> targets = targetsOf(node);
  // The last axis is the one that needs gathers, so it goes where the tensor is smallest.
  auto growing = std::ranges::stable_partition(targets, [&](const ResizeAxis &target) {
    return estimate(target.size) <= estimate(x.dim(target.axis));
  });
  std::ranges::reverse(growing);
  for (const ResizeAxis &target : targets) {
    auto resized = [&] {
      if (mode != Nearest)
        return Tensors{resizeFiltered(x, target, filter)};
      return Tensors{node.opset < 11 ? resizeNearestOfOld(x, target)
                                     : resizeNearest(x, target, rounding)};
    };
    auto unchanged = [&] {
      return Tensors{target.size == x.dim(target.axis) ? x
                                                       : slice(x, target.axis, {0, target.size})};
    };
    Dim changes = changesAxis(x, target);
    // A branch costs a copy, so there is none for a size that only follows from the shapes.
    bool followsData =
        target.runTimeScale || target.region || (node.hasElements(3) && !node.value(3).elements());
    x = node.builder.ifElse(followsData || changes == Expr(0) ? changes : 1, resized, unchanged)[0];
  }
  if (alignmentOf(node) == Alignment::Region)
    x = fillOutside(x, node.tensor(0), targets, outside);
  return {convert(isFloat(type) || mode == Nearest ? x : elementwise(x, roundEven), type)};
}

Values lowerGridSample(Node &node) {
  using enum GridSampling::Mode;
  using Outside = GridSampling::Outside;
  GridSampling sampling{node.choice<GridSampling::Mode>("mode", {{"linear", Linear},
                                                                 {"bilinear", Linear},
                                                                 {"nearest", Nearest},
                                                                 {"cubic", Cubic},
                                                                 {"bicubic", Cubic}}),
                        node.choice<Outside>("padding_mode", {{"zeros", Outside::Zero},
                                                              {"border", Outside::Edge},
                                                              {"reflection", Outside::Reflect}}),
                        node.flag("align_corners")};
  Tensor x = node.tensor(0);
  return {convert(gridSample(isFloat(x.type()) ? x : convert(x, F64), node.tensor(1), sampling),
                  x.type())};
}

Values lowerAffineGrid(Node &node) {
  Shape sizes = node.sizes(1);
  if (sizes.size() < 3)
    node.fail("the size must list a batch, channels and spatial axes, got {} values", sizes.size());
  return {affineGrid(node.tensor(0), dropFront(sizes, 2), node.flag("align_corners"))};
}

constexpr Rule kRules[] = {
    {"AffineGrid", lowerAffineGrid},
    {"GridSample", lowerGridSample},
    {"Resize", lowerResize},
    {"Upsample", lowerResize},
};

} // namespace

Rules resizeRules() { return kRules; }

} // namespace tensmith::onnx
