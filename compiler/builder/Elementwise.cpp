#include "compiler/builder/Elementwise.h"

#include <cmath>
#include <numbers>

namespace tensmith {

Tensor elementwise(const Tensors &operands,
                   const std::function<Scalar(const Scalars &)> &function) {
  Builder &builder = operands.front().builder();
  Shape shape;
  for (Tensor operand : operands)
    shape = broadcastShapes(builder, shape, operand.shape());
  return builder.map(shape, [&](Indices i) {
    Scalars elements;
    for (Tensor operand : operands)
      elements.push_back(broadcastAt(operand, shape, i));
    return function(elements);
  });
}

Tensor elementwise(Tensor x, const UnaryFunction &function) {
  return x.builder().map(x.shape(), [&](Indices i) { return function(x.at(i)); });
}

Tensor elementwise(Tensor a, Tensor b, const BinaryFunction &function) {
  return elementwise({a, b}, [&](const Scalars &x) { return function(x[0], x[1]); });
}

Tensor elementwiseOnto(Tensor x, Tensor operand, const BinaryFunction &function) {
  Shape shape = x.shape();
  requireBroadcast(x.builder(), operand.shape(), shape);
  return x.builder().map(
      shape, [&](Indices i) { return function(x.at(i), broadcastAt(operand, shape, i)); });
}

Tensor convert(Tensor x, ElementType type) {
  if (x.type() == type)
    return x;
  return elementwise(x, [&](Scalar element) { return convert(element, type); });
}

Tensor full(Builder &builder, ElementType type, const Shape &shape, ScalarOrNumber value) {
  return builder.map(shape, [&](Indices) { return constantScalar(builder, type, value); });
}

Scalar constantPow(Scalar x, double exponent) {
  if (exponent == 1)
    return x;
  if (exponent == 2)
    return x * x;
  if (exponent == 3)
    return x * x * x;
  if (exponent == 4)
    return constantPow(x * x, 2);
  if (isFloat(x.type())) {
    // The two values at which `pow` is not `sqrt`: it takes -0 to 0, and -inf to inf.
    if (exponent == 0.5)
      return select(x == -HUGE_VAL, HUGE_VAL, abs(sqrt(x)));
    if (exponent == -0.5 || exponent == -1)
      return 1 / constantPow(x, -exponent);
  }
  return pow(x, exponent);
}

Scalar leakyRelu(Scalar x, ScalarOrNumber slope) { return select(x < 0, x * slope, x); }
Scalar elu(Scalar x, double alpha) { return select(x < 0, alpha * expm1(x), x); }
Scalar sigmoid(Scalar x) { return 1 / (1 + exp(-x)); }
Scalar hardSigmoid(Scalar x, double slope, double offset) {
  return clamp(x * slope + offset, 0, 1);
}
Scalar hardSwish(Scalar x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); }
Scalar softplus(Scalar x) { return relu(x) + log1p(exp(-abs(x))); }
Scalar softsign(Scalar x) { return x / (1 + abs(x)); }
Scalar gelu(Scalar x) { return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2))); }

Scalar tanhGelu(Scalar x) {
  return 0.5 * x * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * (x * x * x))));
}

} // namespace tensmith
