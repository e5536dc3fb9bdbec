// Complex numbers as the importer holds them: two F32 in a U64, with the real part in the low bits.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith::tflite {

inline Scalar realPart(Scalar z) { return bitcast(convert(z, ElementType::U32), ElementType::F32); }
inline Scalar imaginaryPart(Scalar z) { return realPart(z >> 32); }

inline Scalar complexOf(Scalar real, Scalar imaginary) {
  auto bits = [](Scalar x) { return convert(bitcast(x, ElementType::U32), ElementType::U64); };
  return bits(real) | (bits(imaginary) << 32);
}

// Outside the model, a last axis holds the two parts.

inline Tensor packComplex(Tensor parts) {
  return parts.builder().map(takeFront(parts.shape(), parts.rank() - 1), [&](Indices i) {
    return complexOf(parts.at(join(i, {0})), parts.at(join(i, {1})));
  });
}

inline Tensor unpackComplex(Tensor z) {
  return z.builder().map(join(z.shape(), {2}), [&](Indices i) {
    Scalar element = z.at(takeFront(i, z.rank()));
    return select(z.builder().holds({-i.back()}), realPart(element), imaginaryPart(element));
  });
}

} // namespace tensmith::tflite
