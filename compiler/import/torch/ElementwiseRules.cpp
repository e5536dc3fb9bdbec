// Ops on each element. They also serve Python's floats, which are tensors of rank 0.
#include "compiler/builder/SpecialFunctions.h"
#include "compiler/import/torch/Rules.h"

#include <cmath>
#include <numbers>

namespace tensmith::torch {
namespace {

using enum ElementType;
using Function = std::function<Scalar(const Scalars &)>;

/// Applies `function` to the first `count` operands as `type`, and gives the op's own type.
Tensor computeIn(ElementType type, Call &call, size_t count, const Function &function) {
  Tensors operands;
  for (size_t n = 0; n < count; ++n)
    operands.push_back(call.tensor(n, type));
  return elementwise(operands, [&](const Scalars &x) { return convert(function(x), call.type()); });
}

Tensor compute(Call &call, size_t count, const Function &function) {
  return computeIn(widened(call.type()), call, count, function);
}

Results unary(Call &call, const UnaryFunction &function) {
  return compute(call, 1, [&](const Scalars &x) { return function(x[0]); });
}

Results binary(Call &call, const BinaryFunction &function) {
  return compute(call, 2, [&](const Scalars &x) { return function(x[0], x[1]); });
}

template <Scalar (*function)(Scalar)>
Results unary(Call &call) {
  return unary(call, function);
}

template <auto function>
Results binary(Call &call) {
  return binary(call, function);
}

template <Scalar (*function)(Scalar)>
Results rounding(Call &call) {
  ElementType type = widened(call.tensor(0).type());
  return computeIn(type, call, 1,
                   [&](const Scalars &x) { return isFloat(type) ? function(x[0]) : x[0]; });
}

/// The third operand scales the second; or the first, if the two are swapped.
template <auto function, bool isSwapped = false>
Results scaledSum(Call &call) {
  bool isScaled = call.has(2) && call.constant(2) != 1;
  return compute(call, isScaled ? 3 : 2, [&](const Scalars &x) {
    return function(x[isSwapped], isScaled ? x[!isSwapped] * x[2] : x[!isSwapped]);
  });
}

Scalar floorDivide(Scalar a, Scalar b) {
  Scalar rest = a % b, quotient = (a - rest) / b;
  quotient = select((rest != 0) & ((rest < 0) != (b < 0)), quotient - 1, quotient);
  return isFloat(a.type()) ? select(b == 0, a / b, roundEven(quotient)) : quotient;
}

Results divide(Call &call) {
  std::string mode = call.text(2);
  if (mode == "floor")
    return binary(call, floorDivide);
  if (!mode.empty() && mode != "trunc")
    fail("rounding mode {:?} is not supported", mode);
  return binary(call, [&](Scalar a, Scalar b) {
    return !mode.empty() && isFloat(a.type()) ? trunc(a / b) : a / b;
  });
}

Results power(Call &call) {
  if (std::optional<double> exponent = call.constant(1))
    return unary(call, [&](Scalar x) { return constantPow(x, *exponent); });
  return binary(call, [](Scalar a, Scalar b) { return pow(a, b); });
}

Results clampBetween(Call &call) {
  Tensor x = call.tensor(0, call.type());
  if (call.has(1))
    x = elementwise(x, call.tensor(1, x.type()), maximum);
  if (call.has(2))
    x = elementwise(x, call.tensor(2, x.type()), minimum);
  return x;
}

Results choose(Call &call, size_t condition, size_t ifTrue, size_t ifFalse) {
  return elementwise({call.tensor(condition, Bool), call.tensor(ifTrue, call.type()),
                      call.tensor(ifFalse, call.type())},
                     [](const Scalars &x) { return select(x[0], x[1], x[2]); });
}

/// Bool, integer or float.
int categoryOf(ElementType type) { return isFloat(type) ? 2 : isInteger(type); }

ElementType promoted(ElementType a, ElementType b) {
  if (categoryOf(a) != categoryOf(b))
    return categoryOf(a) > categoryOf(b) ? a : b;
  if (a == b || storageBytes(a) != storageBytes(b))
    return storageBytes(a) > storageBytes(b) ? a : b;
  return isFloat(a) ? F32 : storageBytes(a) == 1 ? I16 : I64;
}

/// A comparison's result does not tell it. Within a category, a number yields to any tensor, and a
/// tensor of rank 0 to one with axes.
ElementType comparedType(Call &call) {
  Tensor a = call.tensor(0), b = call.tensor(1);
  bool isSameCategory = categoryOf(a.type()) == categoryOf(b.type());
  if (call.node.op.name.ends_with(".Scalar"))
    return isSameCategory ? a.type() : promoted(a.type(), isFloat(b.type()) ? F32 : b.type());
  if (isSameCategory && (a.rank() == 0) != (b.rank() == 0))
    return a.rank() == 0 ? b.type() : a.type();
  return promoted(a.type(), b.type());
}

template <auto function>
Results compare(Call &call) {
  return computeIn(comparedType(call), call, 2,
                   [](const Scalars &x) { return function(x[0], x[1]); });
}

template <auto function>
Results classify(Call &call) {
  Tensor x = call.tensor(0);
  return elementwise(isFloat(x.type()) ? x : convert(x, F32), function);
}

Results geluOp(Call &call) { return unary(call, call.text(1) == "tanh" ? tanhGelu : gelu); }

Results eluOp(Call &call) {
  return compute(call, 4, [](const Scalars &x) {
    return select(x[0] > 0, x[0], x[1] * expm1(x[0] * x[3])) * x[2];
  });
}

Results softplusOp(Call &call) {
  return compute(call, 3, [](const Scalars &x) {
    return select(x[0] * x[1] > x[2], x[0], softplus(x[0] * x[1]) / x[1]);
  });
}

Scalar reciprocal(Scalar x) { return 1 / x; }
Scalar square(Scalar x) { return x * x; }
Scalar negative(Scalar x) { return -x; }
Scalar complement(Scalar x) { return ~x; }
Scalar signOrZero(Scalar x) { return select(isNan(x), 0, sign(x)); }
Scalar powerOfTwo(Scalar x) { return pow(2, x); }
Scalar binaryLog(Scalar x) { return log(x) * std::numbers::log2e; }
Scalar decimalLog(Scalar x) { return log(x) * std::numbers::log10e; }
Scalar relu6(Scalar x) { return clamp(x, 0, 6); }
Scalar silu(Scalar x) { return x * sigmoid(x); }
Scalar mish(Scalar x) { return x * tanh(softplus(x)); }
Scalar sixthSigmoid(Scalar x) { return hardSigmoid(x, 1.0 / 6, 0.5); }
Scalar isInfinite(Scalar x) { return abs(x) == HUGE_VAL; }

constexpr Rule kRules[] = {
    {"abs", unary<abs>},
    {"neg neg.float", unary<negative>},
    {"sign", unary<signOrZero>},
    {"reciprocal", unary<reciprocal>},
    {"square", unary<square>},
    {"sqrt sqrt.int", unary<sqrt>},
    {"rsqrt", unary<rsqrt>},
    {"exp", unary<exp>},
    {"exp2", unary<powerOfTwo>},
    {"expm1", unary<expm1>},
    {"log", unary<log>},
    {"log1p", unary<log1p>},
    {"log2", unary<binaryLog>},
    {"log10", unary<decimalLog>},
    {"erf", unary<erf>},
    {"erfc", unary<erfc>},
    {"erfinv", unary<inverseErf>},
    {"lgamma", unary<logGamma>},
    {"digamma", unary<digamma>},
    {"sin", unary<sin>},
    {"cos", unary<cos>},
    {"tan", unary<tan>},
    {"asin", unary<asin>},
    {"acos", unary<acos>},
    {"atan", unary<atan>},
    {"sinh", unary<sinh>},
    {"cosh", unary<cosh>},
    {"tanh", unary<tanh>},
    {"asinh", unary<asinh>},
    {"acosh", unary<acosh>},
    {"atanh", unary<atanh>},
    {"floor floor.float", rounding<floor>},
    {"ceil ceil.float", rounding<ceil>},
    {"trunc", rounding<trunc>},
    {"round", rounding<roundEven>},

    {"relu", unary<relu>},
    {"relu6", unary<relu6>},
    {"leaky_relu", binary<leakyRelu>},
    {"elu", eluOp},
    {"gelu", geluOp},
    {"sigmoid", unary<sigmoid>},
    {"silu", unary<silu>},
    {"mish", unary<mish>},
    {"softplus", softplusOp},
    {"hardsigmoid", unary<sixthSigmoid>},
    {"hardswish", unary<hardSwish>},

    {"add.Tensor add.Scalar add.float", scaledSum<std::plus<>{}>},
    {"sub.Tensor sub.Scalar sub.float", scaledSum<std::minus<>{}>},
    {"rsub.Tensor rsub.Scalar", scaledSum<std::minus<>{}, true>},
    {"mul.Tensor mul.Scalar mul.float", binary<std::multiplies<>{}>},
    {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode div.int div.float", divide},
    {"floor_divide floor_divide.Scalar", binary<floorDivide>},
    {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", binary<floorMod>},
    {"fmod.Tensor fmod.Scalar", binary<std::modulus<>{}>},
    {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar pow.int pow.float", power},
    {"atan2", binary<atan2>},
    {"copysign.Tensor copysign.Scalar", binary<copySign>},
    {"minimum min.other clamp_max clamp_max.Tensor", binary<minimum>},
    {"maximum max.other clamp_min clamp_min.Tensor", binary<maximum>},
    {"clamp clamp.Tensor hardtanh", clampBetween},
    {"where.self where.Scalar where.ScalarSelf where.ScalarOther",
     [](Call &call) { return choose(call, 0, 1, 2); }},
    {"masked_fill.Scalar masked_fill.Tensor", [](Call &call) { return choose(call, 1, 2, 0); }},

    {"eq.Tensor eq.Scalar", compare<std::equal_to<>{}>},
    {"ne.Tensor ne.Scalar", compare<std::not_equal_to<>{}>},
    {"lt.Tensor lt.Scalar", compare<std::less<>{}>},
    {"le.Tensor le.Scalar", compare<std::less_equal<>{}>},
    {"gt.Tensor gt.Scalar", compare<std::greater<>{}>},
    {"ge.Tensor ge.Scalar", compare<std::greater_equal<>{}>},
    {"isnan", classify<isNan>},
    {"isinf", classify<isInfinite>},

    {"bitwise_not logical_not", unary<complement>},
    {"bitwise_and.Tensor bitwise_and.Scalar __and__.Tensor logical_and", binary<std::bit_and<>{}>},
    {"bitwise_or.Tensor bitwise_or.Scalar __or__.Tensor logical_or", binary<std::bit_or<>{}>},
    {"bitwise_xor.Tensor bitwise_xor.Scalar logical_xor", binary<std::bit_xor<>{}>},
    {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor "
     "__lshift__.Scalar",
     [](Call &call) { return binary(call, [](Scalar a, Scalar b) { return a << b; }); }},
    {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Tensor "
     "__rshift__.Scalar",
     [](Call &call) { return binary(call, [](Scalar a, Scalar b) { return a >> b; }); }},
};

} // namespace

Rules elementwiseRules() { return kRules; }

} // namespace tensmith::torch
