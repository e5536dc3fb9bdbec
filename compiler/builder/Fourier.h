#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// Two tensors of one shape, and of type F32 or F64.
struct ComplexTensor {
  Tensor re, im;
};

/// The discrete Fourier transform along `axis`, without scaling, in O(n log n) for every length.
/// `direction` is the sign of the exponent: -1 for the forward transform.
ComplexTensor fourierTransform(const ComplexTensor &x, size_t axis, int direction);

} // namespace tensmith
