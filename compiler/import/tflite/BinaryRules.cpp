// Elementwise ops of several operands, which broadcast.
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;
using namespace onnx;
using Function = Scalar (*)(Scalar, Scalar);

constexpr Field kActivation = 0;

Scalar add(Scalar a, Scalar b) { return a + b; }
Scalar subtract(Scalar a, Scalar b) { return a - b; }
Scalar multiply(Scalar a, Scalar b) { return a * b; }
Scalar divide(Scalar a, Scalar b) { return a / b; }
Scalar squaredDifference(Scalar a, Scalar b) { return (a - b) * (a - b); }
Scalar prelu(Scalar x, Scalar slope) { return leakyRelu(x, slope); }
Scalar greatest(Scalar a, Scalar b) { return maximum(a, b); }
Scalar least(Scalar a, Scalar b) { return minimum(a, b); }
Scalar both(Scalar a, Scalar b) { return a & b; }
Scalar either(Scalar a, Scalar b) { return a | b; }
Scalar differingBits(Scalar a, Scalar b) { return a ^ b; }
Scalar shiftLeft(Scalar a, Scalar b) { return a << b; }
Scalar shiftRight(Scalar a, Scalar b) { return a >> clamp(b, 0, 8 * storageBytes(a.type()) - 1); }

/// A float quotient may round up to an integer, so the remainder decides.
Scalar floorDivide(Scalar a, Scalar b) {
  Scalar quotient = (a - floorMod(a, b)) / b;
  return isFloat(a.type()) ? select(isNan(quotient), floor(a / b), round(quotient)) : quotient;
}

Folded foldFloorDivide(const Numbers &x, ElementType type) {
  bool truncates = !isFloat(type) && x[0].isNonNegative() && x[1].isNonNegative();
  return truncates ? foldDivide(x, type) : std::nullopt;
}

Values lowerWith(const Node &node, const BinaryFunction &function, Fold fold,
                 const Bounds &activation) {
  Values operands = {node.value(0), node.value(1)};
  if (operands[0].type() == operands[1].type() && !std::isfinite(activation.low))
    if (auto known = foldElementwise(node.builder, operands, fold, node.resultType()))
      return {*known};
  Tensor result = elementwise(real(node, 0), real(node, 1),
                              [&](Scalar a, Scalar b) { return function(widen(a), widen(b)); });
  return {finish(node, result, activation)};
}

template <Function function, Fold fold = nullptr>
Values lowerBinary(const Node &node) {
  return lowerWith(node, function, fold, {});
}

template <Function function, Fold fold>
Values lowerArithmetic(const Node &node) {
  return lowerWith(node, function, fold, fusedActivation(node, kActivation));
}

/// Quantized operands are compared as they are stored, since they have the result's scale.
template <Function function, Fold fold>
Values lowerExtreme(const Node &node) {
  if (node.info(0).isQuantized())
    return {elementwise(node.tensor(0), node.tensor(1), function)};
  return lowerBinary<function, fold>(node);
}

template <typename Comparison, Fold fold>
Values lowerComparison(const Node &node) {
  return lowerWith(node, Comparison(), fold, {});
}

Values lowerPow(const Node &node) {
  std::optional<double> exponent = node.knownReal(1);
  auto power = [&](Scalar a, Scalar b) { return exponent ? constantPow(a, *exponent) : pow(a, b); };
  return lowerWith(node, power, nullptr, {});
}

Values lowerAddN(const Node &node) {
  Tensor sum = real(node, 0);
  for (size_t n = 1; n < node.inputCount(); ++n)
    sum = elementwise(sum, real(node, n), add);
  return {finish(node, sum)};
}

Values selectBy(const Node &node, const Value &condition) {
  Values operands = {condition, node.value(1), node.value(2)};
  Tensors tensors = tensorsOf(node.builder, operands);
  requireType(tensors[0], Bool, "the condition");
  requireType(tensors[2], tensors[1].type(), "the second choice");
  if (auto known = foldElementwise(node.builder, operands, foldSelect, tensors[1].type()))
    return {*known};
  return {elementwise(tensors, [](const Scalars &x) { return select(x[0], x[1], x[2]); })};
}

/// A vector of conditions runs along the first axis.
Values lowerSelect(const Node &node) {
  Value condition = node.value(0);
  size_t rank = node.value(1).rank();
  if (condition.rank() == 1 && rank > 1)
    condition =
        condition.rearranged(node.builder, unsqueezeView(condition.shape(), axisRange(1, rank)));
  return selectBy(node, condition);
}

// The exact forms. Where scales are multiplied or divided as floats, the reference does so too.

/// `steps` takes the operands less their zero points.
Values exactly(const Node &node, const Bounds &activation, const BinaryFunction &steps) {
  Grid grid = resultGrid(node).within(activation);
  return {elementwise(centered(node, 0), centered(node, 1),
                      [&](Scalar a, Scalar b) { return grid.place(steps(a, b)); })};
}

/// Brings both operands to one scale, with `bits` more of precision.
struct CommonScale {
  CommonScale(const Node &node, int bits)
      : bits(bits), scales{inputGrid(node, 0).scale, inputGrid(node, 1).scale},
        twiceLarger(2.0 * std::max(scales[0], scales[1])) {}

  Scalar operator()(size_t operand, Scalar steps) const {
    return scaleBy(steps << bits, Multiplier::of(scales[operand] / twiceLarger));
  }
  double scale() const { return std::ldexp(twiceLarger, -bits); }

  int bits;
  std::array<float, 2> scales;
  double twiceLarger;
};

template <Function function>
Values addExactly(const Node &node) {
  constexpr Field kShiftsPowersOfTwo = 1;
  Bounds activation = fusedActivation(node, kActivation);
  Grid result = resultGrid(node);
  std::optional<int> first = exponentOf(inputGrid(node, 0).scale),
                     second = exponentOf(inputGrid(node, 1).scale), own = exponentOf(result.scale);
  bool isWide = result.type == I16;
  if (isWide && node.options && node.options.flag(kShiftsPowersOfTwo, true) && first && second &&
      own && *own >= std::max(*first, *second))
    return exactly(node, activation, [&](Scalar a, Scalar b) {
      return function(roundingShift(a, *own - *first), roundingShift(b, *own - *second));
    });
  CommonScale common(node, isWide ? 15 : 20);
  return exactly(node, activation, [&](Scalar a, Scalar b) {
    return scaleBy(function(common(0, a), common(1, b)),
                   Multiplier::of(common.scale() / result.scale));
  });
}

Values squaredDifferenceExactly(const Node &node) {
  Grid result = resultGrid(node);
  CommonScale common(node, result.type == I16 ? 0 : 7);
  return exactly(node, {}, [&](Scalar a, Scalar b) {
    return scaleBy(squaredDifference(common(0, a), common(1, b)),
                   Multiplier::of(common.scale() * common.scale() / result.scale));
  });
}

Multiplier productMultiplier(const Node &node) {
  return Multiplier::of(inputGrid(node, 0).scale * inputGrid(node, 1).scale /
                        resultGrid(node).scale);
}

Values multiplyExactly(const Node &node) {
  return exactly(node, fusedActivation(node, kActivation),
                 [&](Scalar a, Scalar b) { return scaleBy(a * b, productMultiplier(node)); });
}

Values divideExactly(const Node &node) {
  auto multiplier = Multiplier::of(inputGrid(node, 0).scale /
                                   (inputGrid(node, 1).scale * resultGrid(node).scale));
  return exactly(node, fusedActivation(node, kActivation), [&](Scalar a, Scalar b) {
    a = select(b < 0, -a, a);
    ScalarMultiplier inverse = fixedReciprocal(abs(b), 31);
    Scalar headroom = leadingZeros(select(a < 0, ~a, a)) - 1;
    Scalar quotient =
        fixedProduct(fixedProduct(a << headroom, inverse.mantissa), multiplier.mantissa);
    Scalar bits = headroom - inverse.exponent - multiplier.exponent;
    return convert(roundingShift(convert(quotient, I64), clamp(bits, 0, 62)), I32);
  });
}

Values preluExactly(const Node &node) {
  auto identity = Multiplier::of(inputGrid(node).scale / resultGrid(node).scale);
  return exactly(node, {}, [&](Scalar x, Scalar slope) {
    return select(x < 0, scaleBy(x * slope, productMultiplier(node)), scaleBy(x, identity));
  });
}

template <typename Comparison>
Values compareExactly(const Node &node) {
  constexpr int kExtraBits = 8;
  auto scaled = [&](size_t input, Scalar steps) {
    return scaleBy(steps << kExtraBits, Multiplier::of(inputGrid(node, input).scale));
  };
  return {elementwise(centered(node, 0), centered(node, 1), [&](Scalar a, Scalar b) {
    return Comparison()(scaled(0, a), scaled(1, b));
  })};
}

template <typename Comparison, Fold fold>
constexpr Rule comparison(std::string_view op) {
  return {op, lowerComparison<Comparison, fold>, compareExactly<Comparison>};
}

Folded foldNotEqual(const Numbers &x, ElementType type) {
  Folded equal = foldEqual(x, type);
  return equal ? foldNot({*equal}, Bool) : std::nullopt;
}

constexpr Rule kRules[] = {
    {"ADD", lowerArithmetic<add, foldAdd>, addExactly<add>},
    {"ADD_N", lowerAddN},
    {"ATAN2", lowerBinary<atan2>},
    {"BITWISE_XOR", lowerBinary<differingBits>},
    {"DIV", lowerArithmetic<divide, foldDivide>, divideExactly},
    comparison<std::equal_to<>, foldEqual>("EQUAL"),
    {"FLOOR_DIV", lowerBinary<floorDivide, foldFloorDivide>},
    {"FLOOR_MOD", lowerBinary<floorMod, foldModulo>},
    comparison<std::greater<>, foldGreater>("GREATER"),
    comparison<std::greater_equal<>, foldGreaterOrEqual>("GREATER_EQUAL"),
    comparison<std::less<>, foldLess>("LESS"),
    comparison<std::less_equal<>, foldLessOrEqual>("LESS_EQUAL"),
    {"LOGICAL_AND", lowerBinary<both, foldMin>},
    {"LOGICAL_OR", lowerBinary<either, foldMax>},
    {"MAXIMUM", lowerExtreme<greatest, foldMax>},
    {"MINIMUM", lowerExtreme<least, foldMin>},
    {"MUL", lowerArithmetic<multiply, foldMultiply>, multiplyExactly},
    comparison<std::not_equal_to<>, foldNotEqual>("NOT_EQUAL"),
    {"POW", lowerPow},
    {"PRELU", lowerBinary<prelu>, preluExactly},
    {"RIGHT_SHIFT", lowerBinary<shiftRight>},
    {"SELECT", lowerSelect},
    {"SELECT_V2", [](const Node &node) { return selectBy(node, node.value(0)); }},
    {"SQUARED_DIFFERENCE", lowerBinary<squaredDifference>, squaredDifferenceExactly},
    {"STABLEHLO_ADD", lowerBinary<add>},
    {"STABLEHLO_AND", lowerBinary<both>},
    {"STABLEHLO_MAXIMUM", lowerBinary<greatest>},
    {"STABLEHLO_MINIMUM", lowerBinary<least>},
    {"STABLEHLO_MULTIPLY", lowerBinary<multiply>},
    {"STABLEHLO_SHIFT_LEFT", lowerBinary<shiftLeft>},
    {"SUB", lowerArithmetic<subtract, foldSubtract>, addExactly<subtract>},
};

} // namespace

Rules binaryRules() { return kRules; }

} // namespace tensmith::tflite
