// Where scales are multiplied or divided as floats, the reference does so too.
#include "compiler/import/tflite/ExactActivations.h"

#include <numbers>

namespace tensmith::tflite {
namespace {

using enum ElementType;

/// `steps` takes the input less its zero point.
Values inFixedPoint(const Node &node, const UnaryFunction &steps, const Bounds &bounds = {}) {
  Grid grid = resultGrid(node).within(bounds);
  return {elementwise(centered(node, 0), [&](Scalar x) { return grid.place(steps(x)); })};
}

Multiplier rescaling(const Node &node, float factor = 1) {
  return Multiplier::of(inputGrid(node).scale * factor / resultGrid(node).scale);
}

Values tabulated(const Node &node, const std::function<float(float)> &function) {
  Grid input = inputGrid(node), result = resultGrid(node);
  if (input.type == I16) {
    InterpolatedTable table(node.builder, input.scale, input.zeroPoint, result.scale, function);
    return {elementwise(node.tensor(0),
                        [&](Scalar x) { return result.place(table(convert(x, I32))); })};
  }
  return {throughTable(node.tensor(0), result.type, [&](int64_t x) {
    float value = function(input.scale * static_cast<float>(x - input.zeroPoint));
    return std::round(value * (1 / result.scale)) + result.zeroPoint;
  })};
}

/// 65536 * sigmoid(n / 24) for each n below 256, raised so that interpolation errs both ways.
Tensor sigmoidTable(Builder &builder) {
  auto exact = [](double n) { return 65536 / (1 + std::exp(-n / 24)); };
  std::vector<int32_t> values;
  for (int n = 0; n < 255; ++n)
    values.push_back(std::lround(exact(n) + (exact(n + 0.5) - (exact(n) + exact(n + 1)) / 2) / 2));
  values.push_back(UINT16_MAX);
  return constantList(builder, I32, values);
}

/// Interpolates that table at `|x| * 24`, or at twice that, which is what tanh needs. `finish`
/// takes whether `x` is negative, and the sigmoid with 9 more bits, or with 8.
Values throughSigmoidTable(const Node &node, bool doubles, const BinaryFunction &finish) {
  constexpr int kLast = 255, kInputFractionBits = 12;
  float scale = inputGrid(node).scale;
  double factor = scale * 3.0 * (1 << kInputFractionBits);
  int shift = 0;
  std::optional<int> exponent = exponentOf(scale);
  if (exponent == -kInputFractionBits || (doubles && exponent == 1 - kInputFractionBits))
    factor = 3 << (*exponent + kInputFractionBits);
  else
    for (; factor <= INT16_MAX / 2.0 && shift <= 30; ++shift)
      factor *= 2;
  Tensor table = sigmoidTable(node.builder);
  int bits = doubles ? 8 : 9;
  return inFixedPoint(node, [&](Scalar x) {
    x = (x * std::trunc(factor) + (int64_t{1} << shift) / 2) >> shift;
    Scalar whole = abs(x) >> bits, part = abs(x) & ((1 << bits) - 1);
    Index index = node.builder.indexFrom(clamp(whole, 0, kLast - 1));
    Scalar low = table.at({index}), between = (low << bits) + part * (table.at({index + 1}) - low);
    return finish(x < 0,
                  select(whole < kLast, between, doubles ? UINT16_MAX << 8 : INT16_MAX << 10));
  });
}

} // namespace

Values clampExactly(const Node &node, const Bounds &bounds) {
  return inFixedPoint(node, [&](Scalar x) { return scaleBy(x, rescaling(node)); }, bounds);
}

Values absExactly(const Node &node) {
  return inFixedPoint(node, [&](Scalar x) { return scaleBy(abs(x), rescaling(node)); });
}

Values leakyReluExactly(const Node &node) {
  return inFixedPoint(node, [&](Scalar x) {
    return select(x < 0, scaleBy(x, rescaling(node, node.options.scalar<float>(0))),
                  scaleBy(x, rescaling(node)));
  });
}

// In 16 bits: x on the result's scale, times x / 3 brought from [-1, 1] to [0, 1].
Values hardSwishExactly(const Node &node) {
  constexpr int kExtraBits = 7;
  if (inputGrid(node).type == I16)
    node.fail("the op has no exact form for INT16; compile without --exact-integers");
  float fineScale = inputGrid(node).scale / (1 << kExtraBits);
  Multiplier toResult = Multiplier::of(fineScale / resultGrid(node).scale);
  Multiplier toThirds = Multiplier::of(fineScale / (3.0F / 32768));
  if (toResult.exponent > 0)
    node.fail("the result's scale is too small for the input's");
  return inFixedPoint(node, [&](Scalar x) {
    Scalar fine = convert(x << kExtraBits, I16);
    Scalar third = fixedProduct(saturatingShift(fine, std::max(toThirds.exponent - 1, 0)),
                                toThirds.shortMantissa());
    Scalar gate = toThirds.exponent > 0 ? convert(saturatingShift(third, 1), I32)
                                        : roundingShift(convert(third, I32), -toThirds.exponent);
    Scalar scaled = convert(fixedProduct(fine, toResult.shortMantissa()), I32);
    return roundingShift(((gate + 32768) >> 1) * scaled / 32768, -toResult.exponent);
  });
}

Values eluExactly(const Node &node) {
  return tabulated(node, [](float x) { return x < 0 ? std::expm1(x) : x; });
}

Values expExactly(const Node &node) {
  return tabulated(node, [](float x) { return std::exp(x); });
}

Values geluExactly(const Node &node) {
  using namespace std::numbers;
  if (!node.options.flag(0))
    return tabulated(node, [](float x) { return 0.5F * x * std::erfc(x * (-sqrt2_v<float> / 2)); });
  return tabulated(node, [](float x) {
    constexpr auto kSlope = static_cast<float>(sqrt2 * inv_sqrtpi);
    return 0.5F * x * (1 + std::tanh(kSlope * (x + 0.044715F * x * x * x)));
  });
}

Values logExactly(const Node &node) {
  Grid result = resultGrid(node);
  float least = static_cast<float>(result.lowest - result.zeroPoint) * result.scale;
  return tabulated(node, [&](float x) { return x <= 0 ? least : std::log(x); });
}

Values rsqrtExactly(const Node &node) {
  constexpr int kExtraBits = 20;
  Grid input = inputGrid(node), result = resultGrid(node);
  if (input.type == I16)
    return tabulated(node,
                     [&](float x) { return x <= 0 ? INT16_MAX * result.scale : 1 / std::sqrt(x); });
  auto multiplier = Multiplier::of(1.0 / (std::sqrt(input.scale) * result.scale));
  return inFixedPoint(node, [&](Scalar x) {
    ScalarMultiplier root = fixedInverseRoot(x);
    Scalar fine = scaleBy(constantLike(x, 1), root.mantissa, root.exponent + kExtraBits);
    return select(x <= 0, UINT8_MAX,
                  scaleBy(fine, multiplier.mantissa, multiplier.exponent - kExtraBits));
  });
}

Values sqrtExactly(const Node &node) {
  Grid input = inputGrid(node), result = resultGrid(node);
  return {throughTable(node.tensor(0), result.type, [&](int64_t x) {
    float root = std::sqrt(input.scale * static_cast<float>(x - input.zeroPoint));
    return std::trunc(root / result.scale) + result.zeroPoint;
  })};
}

Values sigmoidExactly(const Node &node) {
  if (inputGrid(node).type != I16)
    return tabulated(node, [](float x) { return 1 / (1 + std::exp(-x)); });
  return throughSigmoidTable(node, false, [](Scalar isNegative, Scalar upper) {
    return (select(isNegative, (1 << 25) - 1 - upper, upper) + (1 << 9)) >> 10;
  });
}

// tanh(x) = 2 sigmoid(2x) - 1.
Values tanhExactly(const Node &node) {
  if (inputGrid(node).type != I16)
    return tabulated(node, [](float x) { return std::tanh(x); });
  return throughSigmoidTable(node, true, [](Scalar isNegative, Scalar upper) {
    Scalar above = upper - (1 << 23);
    return (select(isNegative, -above - 1, above) + (1 << 7)) >> 8;
  });
}

} // namespace tensmith::tflite
