// Elementwise ops of one operand: functions, activations and conversions.
#include "compiler/import/tflite/Complex.h"
#include "compiler/import/tflite/ExactActivations.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;
using namespace onnx;

Values lowerWith(const Node &node, const UnaryFunction &function) {
  return {finish(node, elementwise(real(node, 0), [&](Scalar x) { return function(widen(x)); }))};
}

template <Scalar (*function)(Scalar), Fold fold = nullptr>
Values lowerUnary(const Node &node) {
  if (auto known = foldElementwise(node.builder, {node.value(0)}, fold, node.resultType()))
    return {*known};
  return lowerWith(node, function);
}

Scalar negate(Scalar x) { return -x; }
Scalar invert(Scalar x) { return ~x; }
Scalar square(Scalar x) { return x * x; }
Scalar unitElu(Scalar x) { return elu(x, 1); }

constexpr Bounds kRelu{0}, kRelu6{0, 6}, kUnit{0, 1}, kSignedUnit{-1, 1};

template <const Bounds &bounds>
constexpr Rule clamping(std::string_view op) {
  return {op, [](const Node &node) { return Values{finish(node, real(node, 0), bounds)}; },
          [](const Node &node) { return clampExactly(node, bounds); }};
}

Values lowerLeakyRelu(const Node &node) {
  return lowerWith(node, [&](Scalar x) { return leakyRelu(x, node.options.scalar<float>(0)); });
}

Values lowerGelu(const Node &node) {
  return lowerWith(node, node.options.flag(0) ? tanhGelu : gelu);
}

// Conversions.

Values requantizeExactly(const Node &node) {
  Grid result = resultGrid(node);
  auto multiplier = Multiplier::of(double(inputGrid(node).scale) / result.scale);
  return {elementwise(centered(node, 0),
                      [&](Scalar steps) { return result.place(scaleBy(steps, multiplier)); })};
}

Values lowerQuantize(const Node &node) {
  Grid result = resultGrid(node);
  if (result.type == I32 || node.value(0).type() == I32)
    return requantizeExactly(node);
  if (!node.isExact())
    return {finish(node, real(node, 0))};
  requireFloat(node.tensor(0), "the input, unless it is quantized,");
  return {elementwise(node.tensor(0),
                      [&](Scalar x) { return result.place(round(widen(x) / result.scale)); })};
}

Values lowerFakeQuant(const Node &node) {
  enum { Least, Greatest, Bits, IsNarrow };
  float least = node.options.scalar<float>(Least), greatest = node.options.scalar<float>(Greatest);
  int64_t bits = node.positive(Bits, "the number of bits");
  if (!(least < greatest) || bits > 16)
    node.fail("cannot quantize from {} to {} in {} bits", least, greatest, bits);
  float steps = (1 << bits) - 1 - node.options.flag(IsNarrow), scale = (greatest - least) / steps;
  float zero = std::clamp(std::round(-least / scale), 0.0F, steps), low = -zero * scale;
  return lowerWith(node, [&](Scalar x) {
    return round((clamp(x, low, (steps - zero) * scale) - low) * (1 / scale)) * scale + low;
  });
}

Values lowerCast(const Node &node) {
  Value x = node.value(0);
  ElementType type = node.resultType();
  bool fromComplex = node.info(0).type->kind == TensorType::Complex;
  bool toComplex = node.resultInfo().type->kind == TensorType::Complex;
  if (fromComplex != toComplex)
    return {elementwise(node.stored(0), [&](Scalar element) {
      return fromComplex ? convert(realPart(element), type)
                         : complexOf(convert(element, F32), constantScalar(node.builder, F32, 0));
    })};
  if (x.elements())
    if (auto known = tabulate(type, x.shape(),
                              [&](Indices i) { return foldCast(x.element(i), x.type(), type); }))
      return {*known};
  return {convert(node.stored(0), type)};
}

/// A last axis appears or goes where the widths differ. Its first element has the lowest bits.
Values lowerBitcast(const Node &node) {
  auto unsignedLike = [](ElementType type) {
    size_t bytes = storageBytes(type);
    return bytes == 1 ? U8 : bytes == 2 ? U16 : bytes == 4 ? U32 : U64;
  };
  Builder &builder = node.builder;
  Tensor x = node.stored(0);
  ElementType type = node.resultType(), from = unsignedLike(x.type()), to = unsignedLike(type);
  int64_t fromBits = 8 * storageBytes(from), toBits = 8 * storageBytes(to);
  if (type == Bool || x.type() == Bool)
    node.fail("cannot take the bits of a boolean");
  if (fromBits == toBits)
    return {elementwise(x, [&](Scalar element) { return bitcast(element, type); })};
  if (fromBits > toBits)
    return {builder.map(join(x.shape(), {fromBits / toBits}), [&](Indices i) {
      Scalar whole = bitcast(x.at(takeFront(i, x.rank())), from);
      return bitcast(convert(whole >> convert(builder.valueOf(i.back() * toBits), from), to), type);
    })};
  requireMinRank(x, 1, "the input");
  Shape shape = takeFront(x.shape(), x.rank() - 1);
  requireShape(x, join(shape, {toBits / fromBits}), "the input");
  return {builder.map(shape, [&](Indices i) {
    Scalar whole = constantScalar(builder, to, 0);
    for (int64_t part = 0; part < toBits / fromBits; ++part)
      whole = whole | (convert(bitcast(x.at(join(i, {part})), from), to) << (part * fromBits));
    return bitcast(whole, type);
  })};
}

/// Scaled, so that the squares neither overflow nor vanish.
Scalar magnitude(Scalar z) {
  Scalar a = abs(realPart(z)), b = abs(imaginaryPart(z)), larger = maximum(a, b);
  Scalar ratio = select(a == b, 1, minimum(a, b) / larger);
  return larger * sqrt(1 + ratio * ratio);
}

template <Scalar (*function)(Scalar)>
Values lowerComplex(const Node &node) {
  if (node.info(0).type->kind != TensorType::Complex)
    node.fail("the input must be complex, got {}", node.info(0).type->name);
  return {elementwise(node.stored(0), function)};
}

constexpr Rule kRules[] = {
    {"ABS", lowerUnary<abs, foldAbs>, absExactly},
    {"BITCAST", lowerBitcast},
    {"CAST", lowerCast},
    {"CEIL", lowerUnary<ceil, foldCeil>},
    {"COMPLEX_ABS", lowerComplex<magnitude>},
    {"COS", lowerUnary<cos>},
    {"DENSIFY", [](const Node &node) { return Values{node.value(0)}; }},
    {"DEQUANTIZE", [](const Node &node) { return Values{finish(node, real(node, 0))}; }},
    {"ELU", lowerUnary<unitElu>, eluExactly},
    {"EXP", lowerUnary<exp>, expExactly},
    {"FAKE_QUANT", lowerFakeQuant},
    {"FLOOR", lowerUnary<floor, foldFloor>},
    {"GELU", lowerGelu, geluExactly},
    {"HARD_SWISH", lowerUnary<hardSwish>, hardSwishExactly},
    {"IMAG", lowerComplex<imaginaryPart>},
    {"LEAKY_RELU", lowerLeakyRelu, leakyReluExactly},
    {"LOG", lowerUnary<log>, logExactly},
    {"LOGICAL_NOT", lowerUnary<invert, foldNot>},
    {"LOGISTIC", lowerUnary<sigmoid>, sigmoidExactly},
    {"NEG", lowerUnary<negate, foldNegate>},
    {"QUANTIZE", lowerQuantize, requantizeExactly},
    {"REAL", lowerComplex<realPart>},
    clamping<kRelu>("RELU"),
    clamping<kRelu6>("RELU6"),
    clamping<kUnit>("RELU_0_TO_1"),
    clamping<kSignedUnit>("RELU_N1_TO_1"),
    {"ROUND", lowerUnary<roundEven>},
    {"RSQRT", lowerUnary<rsqrt>, rsqrtExactly},
    {"SIGN", lowerUnary<sign>},
    {"SIN", lowerUnary<sin>},
    {"SQRT", lowerUnary<sqrt, foldSqrt>, sqrtExactly},
    {"SQUARE", lowerUnary<square>},
    {"TANH", lowerUnary<tanh>, tanhExactly},
};

} // namespace

Rules unaryRules() { return kRules; }

} // namespace tensmith::tflite
