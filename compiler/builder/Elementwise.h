// Ops that compute each element from the elements at the same position, with broadcasting.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

using UnaryFunction = std::function<Scalar(Scalar)>;
using BinaryFunction = std::function<Scalar(Scalar, Scalar)>;

Tensor elementwise(const Tensors &operands, const std::function<Scalar(const Scalars &)> &function);
Tensor elementwise(Tensor x, const UnaryFunction &function);
Tensor elementwise(Tensor a, Tensor b, const BinaryFunction &function);
/// Like `elementwise`, but only `operand` may stretch.
Tensor elementwiseOnto(Tensor x, Tensor operand, const BinaryFunction &function);

Tensor convert(Tensor x, ElementType type);
inline Tensor widen(Tensor x) { return convert(x, widened(x.type())); }
Tensor full(Builder &builder, ElementType type, const Shape &shape, ScalarOrNumber value);

/// Multiplies, or takes a root, where the exponent allows it.
Scalar constantPow(Scalar x, double exponent);

// Activations.

inline Scalar relu(Scalar x) { return maximum(x, 0); }
Scalar leakyRelu(Scalar x, ScalarOrNumber slope);
Scalar elu(Scalar x, double alpha);
Scalar sigmoid(Scalar x);
Scalar hardSigmoid(Scalar x, double slope, double offset);
Scalar hardSwish(Scalar x);
Scalar softplus(Scalar x);
Scalar softsign(Scalar x);
Scalar gelu(Scalar x);
Scalar tanhGelu(Scalar x);

} // namespace tensmith
