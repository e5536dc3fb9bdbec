// Arithmetic, comparisons and activations.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/onnx/Rules.h"

#include <cmath>

namespace tensmith::onnx {
namespace {

using enum ElementType;

/// Rounds once, however many steps `function` takes.
Values mapWidened(Node &node, const UnaryFunction &function) {
  return {
      elementwise(node.tensor(0), [&](Scalar x) { return convert(function(widen(x)), x.type()); })};
}

template <Scalar (*function)(Scalar), Fold fold = nullptr>
Values unary(Node &node) {
  if (auto folded = foldElementwise(node.builder, {node.value(0)}, fold, node.value(0).type()))
    return {*folded};
  return mapWidened(node, function);
}

/// `resultType` is that of the operands, if absent.
Value combine(Node &node, const Value &a, const Value &b, const BinaryFunction &function, Fold fold,
              std::optional<ElementType> resultType = {}) {
  if (a.type() != b.type())
    node.fail("operands must have one type, got {} and {}", nameOf(a.type()), nameOf(b.type()));
  if (auto folded = foldElementwise(node.builder, {a, b}, fold, resultType.value_or(a.type())))
    return *folded;
  return elementwise(a.tensor(node.builder), b.tensor(node.builder), function);
}

template <typename Function, Fold fold = nullptr>
Values binary(Node &node) {
  return {combine(node, node.value(0), node.value(1), Function(), fold)};
}

template <typename Function, Fold fold>
Values comparison(Node &node) {
  return {combine(node, node.value(0), node.value(1), Function(), fold, Bool)};
}

template <Scalar (*function)(ScalarOrNumber, ScalarOrNumber), Fold fold>
Values variadic(Node &node) {
  Value result = node.value(0);
  for (const Value &operand : node.values(1, 0))
    result = combine(node, result, operand, function, fold);
  return {result};
}

Values lowerMean(Node &node) {
  Tensor sum = variadic<tensmith::operator+, foldAdd>(node)[0].tensor(node.builder);
  return {elementwise(sum, [&](Scalar x) { return x / node.inputCount(); })};
}

Values lowerMod(Node &node) {
  BinaryFunction remainder = node.flag("fmod") ? BinaryFunction(std::modulus()) : floorMod;
  return {combine(node, node.value(0), node.value(1), remainder, foldModulo)};
}

Values lowerPow(Node &node) {
  const Value &exponent = node.value(1);
  ElementType type = node.value(0).type();
  // An integer raised to a float is computed as a float.
  ElementType working = isFloat(type) || !isFloat(exponent.type()) ? widened(type) : F64;
  if (exponent.type() == F64)
    working = F64;
  const Numbers *known = exponent.elements();
  bool isConstant = known && known->size() == 1 && known->front().isConstant();
  return {elementwise(node.tensor(0), node.tensor(1), [&](Scalar x, Scalar y) {
    x = convert(x, working);
    Scalar result =
        isConstant ? constantPow(x, known->front().asReal()) : pow(x, convert(y, working));
    // A power of integers is an integer, which must not be truncated from just below.
    if (!isFloat(type) && isFloat(working))
      result = select((y >= 0) & (y == trunc(y)), round(result), result);
    return convert(result, type);
  })};
}

Values lowerBitShift(Node &node) {
  node.text("direction");
  bool left = node.choice<bool>("direction", {{"LEFT", true}, {"RIGHT", false}});
  return {elementwise(node.tensor(0), node.tensor(1),
                      [&](Scalar x, Scalar amount) { return left ? x << amount : x >> amount; })};
}

Values lowerWhere(Node &node) {
  Values operands = {node.value(0), node.value(1), node.value(2)};
  if (operands[0].type() == Bool && operands[1].type() == operands[2].type())
    if (auto folded = foldElementwise(node.builder, operands, foldSelect, operands[1].type()))
      return {*folded};
  return {elementwise(tensorsOf(node.builder, operands),
                      [](const Scalars &x) { return select(x[0], x[1], x[2]); })};
}

Values lowerClip(Node &node) {
  if (node.opset < 11) {
    double low = node.real("min", -HUGE_VAL), high = node.real("max", HUGE_VAL);
    return mapWidened(node, [&](Scalar x) { return clamp(x, low, high); });
  }
  Value x = node.value(0);
  auto bound = [&](size_t input) {
    const Value &given = node.value(input);
    return given.rearranged(node.builder, reshapeView(node.builder, given.shape(), {}));
  };
  if (node.has(1))
    x = combine(node, x, bound(1), maximum, foldMax);
  if (node.has(2))
    x = combine(node, x, bound(2), minimum, foldMin);
  return {x};
}

Scalar reciprocal(Scalar x) { return 1 / x; }
Scalar mish(Scalar x) { return x * tanh(softplus(x)); }
Scalar celu(Scalar x, double alpha) { return select(x < 0, alpha * expm1(x / alpha), x); }
Scalar swish(Scalar x, double alpha) { return x * sigmoid(alpha == 1 ? x : alpha * x); }
Scalar leaky(Scalar x, double alpha) { return leakyRelu(x, alpha); }
Scalar thresholded(Scalar x, double alpha) { return select(x > alpha, x, 0); }

/// The default of alpha is `1 / inverseDefault`.
template <Scalar (*function)(Scalar, double), int inverseDefault = 1>
Values withAlpha(Node &node) {
  double alpha = node.real("alpha", 1.0f / inverseDefault);
  return mapWidened(node, [&](Scalar x) { return function(x, alpha); });
}

Values lowerSelu(Node &node) {
  double alpha = node.real("alpha", 1.67326319217681884765625);
  double gamma = node.real("gamma", 1.05070102214813232421875);
  return mapWidened(node, [&](Scalar x) { return gamma * elu(x, alpha); });
}

Values lowerHardSigmoid(Node &node) {
  double alpha = node.real("alpha", 0.2f), beta = node.real("beta", 0.5);
  return mapWidened(node, [&](Scalar x) { return hardSigmoid(x, alpha, beta); });
}

Values lowerShrink(Node &node) {
  double bias = node.real("bias", 0), threshold = node.real("lambd", 0.5);
  return mapWidened(node, [&](Scalar x) {
    x = isFloat(x.type()) ? x : convert(x, F64);
    return select(x < -threshold, x + bias, select(x > threshold, x - bias, 0));
  });
}

UnaryFunction geluOf(Node &node) {
  return node.choice<UnaryFunction>("approximate", {{"none", gelu}, {"tanh", tanhGelu}});
}

Values gated(Node &node, const UnaryFunction &gate) {
  return {elementwise(node.tensor(0), node.tensor(1), [&](Scalar a, Scalar b) {
    return convert(gate(widen(a)) * widen(b), a.type());
  })};
}

Values lowerGelu(Node &node) { return mapWidened(node, geluOf(node)); }
Values lowerGeGlu(Node &node) { return gated(node, geluOf(node)); }

Values lowerSwiGlu(Node &node) {
  return gated(node, [alpha = node.real("alpha", 1)](Scalar x) { return swish(x, alpha); });
}

Values lowerPRelu(Node &node) {
  return {elementwiseOnto(node.tensor(0), node.tensor(1), leakyRelu)};
}

constexpr Rule kRules[] = {
    {"Abs", unary<abs, foldAbs>},
    {"Acos", unary<acos>},
    {"Acosh", unary<acosh>},
    {"Add", binary<std::plus<>, foldAdd>},
    {"And", binary<std::bit_and<>, foldMin>},
    {"Asin", unary<asin>},
    {"Asinh", unary<asinh>},
    {"Atan", unary<atan>},
    {"Atanh", unary<atanh>},
    {"BitShift", lowerBitShift},
    {"BitwiseAnd", binary<std::bit_and<>>},
    {"BitwiseNot", unary<tensmith::operator~ >},
    {"BitwiseOr", binary<std::bit_or<>>},
    {"BitwiseXor", binary<std::bit_xor<>>},
    {"Ceil", unary<ceil, foldCeil>},
    {"Celu", withAlpha<celu>},
    {"Clip", lowerClip},
    {"Cos", unary<cos>},
    {"Cosh", unary<cosh>},
    {"Div", binary<std::divides<>, foldDivide>},
    {"Elu", withAlpha<elu>},
    {"Equal", comparison<std::equal_to<>, foldEqual>},
    {"Erf", unary<erf>},
    {"Exp", unary<exp>},
    {"Expm1", unary<expm1>},
    {"Floor", unary<floor, foldFloor>},
    {"GeGLU", lowerGeGlu},
    {"Gelu", lowerGelu},
    {"Greater", comparison<std::greater<>, foldGreater>},
    {"GreaterOrEqual", comparison<std::greater_equal<>, foldGreaterOrEqual>},
    {"HardSigmoid", lowerHardSigmoid},
    {"HardSwish", unary<hardSwish>},
    {"LeakyRelu", withAlpha<leaky, 100>},
    {"Less", comparison<std::less<>, foldLess>},
    {"LessOrEqual", comparison<std::less_equal<>, foldLessOrEqual>},
    {"Log", unary<log>},
    {"Log1p", unary<log1p>},
    {"Max", variadic<maximum, foldMax>},
    {"Mean", lowerMean},
    {"Min", variadic<minimum, foldMin>},
    {"Mish", unary<mish>},
    {"Mod", lowerMod},
    {"Mul", binary<std::multiplies<>, foldMultiply>},
    {"Neg", unary<tensmith::operator-, foldNegate>},
    {"Not", unary<tensmith::operator~, foldNot>},
    {"Or", binary<std::bit_or<>, foldMax>},
    {"PRelu", lowerPRelu},
    {"Pow", lowerPow},
    {"Reciprocal", unary<reciprocal, foldReciprocal>},
    {"Relu", unary<relu>},
    {"Round", unary<roundEven>},
    {"Selu", lowerSelu},
    {"Shrink", lowerShrink},
    {"Sigmoid", unary<sigmoid>},
    {"Sign", unary<sign>},
    {"Sin", unary<sin>},
    {"Sinh", unary<sinh>},
    {"Softplus", unary<softplus>},
    {"Softsign", unary<softsign>},
    {"Sqrt", unary<sqrt, foldSqrt>},
    {"Sub", binary<std::minus<>, foldSubtract>},
    {"Sum", variadic<tensmith::operator+, foldAdd>},
    {"SwiGLU", lowerSwiGlu},
    {"Swish", withAlpha<swish>},
    {"Tan", unary<tan>},
    {"Tanh", unary<tanh>},
    {"ThresholdedRelu", withAlpha<thresholded>},
    {"Where", lowerWhere},
    {"Xor", binary<std::bit_xor<>>},
};

} // namespace

Rules elementwiseRules() { return kRules; }

} // namespace tensmith::onnx
