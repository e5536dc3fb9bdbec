// Affine quantization: real = (integer - zeroPoint) * scale.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// The two tensors have one shape: a single element; a vector along `axis`; or, given a block size,
/// the shape of the data with an element for each block along `axis`.
struct Quantization {
  Tensor scale;
  /// Zero if absent.
  Tensor zeroPoint;
  size_t axis = 0;
  int64_t blockSize = 0;
};

/// Divides in the scale's type, and for an integer `type` rounds halves to even and saturates.
Tensor quantize(Tensor x, const Quantization &quantization, ElementType type);
Tensor dequantize(Tensor x, const Quantization &quantization, ElementType type);

} // namespace tensmith
