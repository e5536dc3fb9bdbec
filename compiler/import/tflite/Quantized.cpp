#include "compiler/import/tflite/Quantized.h"

#include "compiler/builder/Quantization.h"

#include <algorithm>

namespace tensmith::tflite {
namespace {

using enum ElementType;

std::pair<int64_t, int64_t> rangeOf(ElementType type, unsigned packedBits = 0) {
  int64_t count = int64_t{1} << (packedBits ? packedBits : 8 * storageBytes(type));
  return isSigned(type) ? std::pair(-count / 2, count / 2 - 1) : std::pair(int64_t{0}, count - 1);
}

/// Shaped to broadcast along the quantized axis of `x`.
Tensor alongAxis(Tensor list, Tensor x, const Affine &affine) {
  if (list.rank() == 0)
    return list;
  requireMinRank(x, affine.axis + 1, "the quantized tensor");
  return reshape(list, join(list.shape(), Shape(x.rank() - affine.axis - 1, 1)));
}

Tensor dequantizeBlocks(const Node &node, Tensor x, const Affine::Blocks &blocks) {
  requireMinRank(x, 1, "the quantized tensor");
  size_t last = x.rank() - 1;
  Shape shape = replaceAt(x.shape(), last, ceilDiv(x.dim(last), blocks.size));
  auto parameter = [&](int64_t tensor) {
    return tensor == kAbsent
               ? Tensor()
               : reshape(node.importer.lookUp(node.scope, tensor).tensor(node.builder), shape);
  };
  return dequantize(x, {parameter(blocks.scales), parameter(blocks.zeroPoints), last, blocks.size},
                    F32);
}

} // namespace

Scalar Bounds::operator()(Scalar x) const {
  if (std::isfinite(low))
    x = maximum(x, isUnsigned(x.type()) ? std::max(low, 0.0F) : low);
  return std::isfinite(high) ? minimum(x, high) : x;
}

Bounds fusedActivation(const Node &node, Field field) {
  constexpr Bounds kByNumber[] = {{}, {0}, {-1, 1}, {0, 6}};
  auto number = node.options.scalar<uint8_t>(field);
  if (number >= std::size(kByNumber))
    node.fail("fused activation {} is not supported", number);
  return kByNumber[number];
}

Grid Grid::within(const Bounds &bounds) const {
  auto nearest = [&](float bound) {
    return static_cast<int64_t>(
        std::clamp<double>(double(zeroPoint) + std::round(bound / scale), lowest, highest));
  };
  return {type, scale, zeroPoint, nearest(bounds.low), nearest(bounds.high)};
}

Scalar Grid::center(Scalar element) const {
  Scalar wide = convert(element, I32);
  return zeroPoint == 0 ? wide : wide - zeroPoint;
}

Scalar Grid::place(Scalar steps) const {
  return convert(clamp(steps + zeroPoint, lowest, highest), type);
}

Scalar Grid::placeNearest(Scalar steps) const {
  return convert(roundEven(clamp(steps, lowest - zeroPoint, highest - zeroPoint)) + zeroPoint,
                 type);
}

Grid gridOf(const Node &node, const TensorInfo &tensor) {
  const Affine &affine = tensor.quantization;
  ElementType type = elementTypeOf(node.builder, tensor);
  if (affine.scales.size() != 1 || storageBytes(type) > 4)
    node.fail("tensor {:?} must be quantized with one scale", tensor.name);
  auto [lowest, highest] = rangeOf(type, tensor.type->packedBits);
  return {type, affine.scales[0], affine.zeroPoints[0], lowest, highest};
}

std::optional<int> exponentOf(float scale) {
  float exponent = std::log2(scale), whole = std::round(exponent);
  return std::abs(exponent - whole) < 1e-3F ? std::optional(static_cast<int>(whole)) : std::nullopt;
}

Tensor centered(const Node &node, size_t input) {
  const Affine &affine = node.info(input).quantization;
  if (affine.scales.empty())
    node.fail("tensor {:?} must be quantized", node.info(input).name);
  Tensor x = convert(node.tensor(input), I32);
  std::vector<int32_t> zeroPoints(affine.zeroPoints.begin(), affine.zeroPoints.end());
  if (std::ranges::count(zeroPoints, zeroPoints[0]) != std::ssize(zeroPoints))
    return elementwiseOnto(x, alongAxis(constantList(node.builder, I32, zeroPoints), x, affine),
                           std::minus());
  return zeroPoints[0] == 0 ? x : elementwise(x, [&](Scalar e) { return e - zeroPoints[0]; });
}

Tensor real(const Node &node, size_t input) {
  const Affine &affine = node.info(input).quantization;
  if (!node.info(input).isQuantized())
    return node.tensor(input);
  if (affine.blocks)
    return dequantizeBlocks(node, node.tensor(input), *affine.blocks);
  Tensor steps = centered(node, input);
  Tensor scales = alongAxis(constantList(node.builder, F32, affine.scales), steps, affine);
  return elementwiseOnto(steps, scales,
                         [](Scalar step, Scalar scale) { return convert(step, F32) * scale; });
}

Tensor finish(const Node &node, Tensor result, const Bounds &activation) {
  if (!node.resultInfo().isQuantized()) {
    ElementType type = node.resultType();
    if (std::isfinite(activation.low))
      result = elementwise(result, activation);
    return isFloat(result.type()) && isFloat(type) ? convert(result, type) : result;
  }
  if (node.isExact())
    node.fail("the op has no exact form for {}; compile without --exact-integers",
              node.resultInfo().type->name);
  requireFloat(result, "the input, unless it is quantized,");
  Grid grid = resultGrid(node).within(activation);
  return elementwise(result,
                     [&](Scalar x) { return grid.placeNearest(widen(x) * (1 / grid.scale)); });
}

Tensor throughTable(Tensor x, ElementType type, const std::function<double(int64_t)> &function) {
  Builder &builder = x.builder();
  if (storageBytes(x.type()) != 1 || storageBytes(type) != 1)
    builder.fail(
        fmt::format("the op has no exact form from {} to {}", nameOf(x.type()), nameOf(type)));
  auto [first, last] = rangeOf(x.type());
  auto [lowest, highest] = rangeOf(type);
  std::vector<uint8_t> bytes;
  for (int64_t element = first; element <= last; ++element)
    bytes.push_back(std::lround(std::fmin(std::fmax(function(element), lowest), highest)));
  Tensor table = constantList(builder, type, bytes);
  return elementwise(x, [&](Scalar element) {
    return table.at({builder.indexFrom(convert(element, I32) - first)});
  });
}

// Each value is lowered by half of the error that interpolation would have after it.
template <typename Real>
InterpolatedTable::InterpolatedTable(Builder &builder, Real inputScale, int64_t inputZero,
                                     Real outputScale, const std::function<Real(Real)> &function) {
  constexpr int kSteps = 512;
  Real first = inputScale * Real(INT16_MIN - inputZero);
  Real last = inputScale * Real(INT16_MAX - inputZero), step = (last - first) / kSteps;
  Real perUnit = Real(1 << 16) / (outputScale * INT16_MAX - outputScale * INT16_MIN);
  auto scaled = [&](Real x) { return function(x) * perUnit; };
  std::vector<int16_t> list;
  auto add = [&](Real value) {
    list.push_back(static_cast<int16_t>(std::fmin(std::fmax(value, INT16_MIN), INT16_MAX)));
  };
  for (int n = 0; n < kSteps; ++n) {
    Real here = std::round(scaled(first + n * step));
    Real interpolated = std::round((scaled(first + (n + 1) * step) + here) / 2);
    add(here - std::round((interpolated - std::round(scaled(first + n * step + step / 2))) / 2));
  }
  add(std::round(scaled(last)));
  values = constantList(builder, I16, list);
}
template InterpolatedTable::InterpolatedTable(Builder &, float, int64_t, float,
                                              const std::function<float(float)> &);
template InterpolatedTable::InterpolatedTable(Builder &, double, int64_t, double,
                                              const std::function<double(double)> &);

Scalar InterpolatedTable::operator()(Scalar x) const {
  x = clamp(x, INT16_MIN, INT16_MAX);
  Index index = x.builder().indexFrom((x >> 7) + 256);
  Scalar base = values.at({index}), slope = convert(values.at({index + 1}) - base, I32);
  return convert(base + convert((slope * (x & 127) + 64) >> 7, I16), I32);
}

} // namespace tensmith::tflite
