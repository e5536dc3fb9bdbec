// Fixed-point arithmetic, with the roundings of TensorFlow Lite's reference kernels.
//
// A number is an I16 or an I32 with a sign, `integerBits` bits before the point, and the rest after
// it. A fraction has no integer bits, and its greatest value stands for 1.
#pragma once

#include "compiler/builder/Scalar.h"

namespace tensmith {

/// The real number `mantissa * 2^(exponent - 31)`.
struct Multiplier {
  int32_t mantissa = 0, exponent = 0;

  /// The nearest. One that would scale every I32 to zero is zero.
  static Multiplier of(double real);
  /// The mantissa, rounded to 16 bits.
  int32_t shortMantissa() const;
};

/// The product, whose integer bits are those of both operands. Halves round up.
Scalar fixedProduct(Scalar a, ScalarOrNumber b);
/// `x / 2^bits`, with halves away from zero.
Scalar roundingShift(Scalar x, ScalarOrNumber bits);
/// `x * 2^bits`, or the end of the type's range.
Scalar saturatingShift(Scalar x, int bits);
/// Converts an integer to a narrower type, or to the end of its range.
Scalar saturate(Scalar x, ElementType type);
/// Of an I32.
Scalar leadingZeros(Scalar x);

/// An I32 times a multiplier. It rounds twice: after the mantissa, and after the exponent.
Scalar scaleBy(Scalar x, ScalarOrNumber mantissa, ScalarOrNumber exponent);
Scalar scaleBy(Scalar x, const Multiplier &multiplier);
/// An I64 times `shortMantissa * 2^(exponent - 15)`, as an I32. Halves round up.
Scalar scaleWideBy(Scalar x, Scalar shortMantissa, Scalar exponent);

/// A multiplier that is computed at run time, from I32s.
struct ScalarMultiplier {
  Scalar mantissa, exponent;
};
/// Of a positive I32.
ScalarMultiplier fixedReciprocal(Scalar x, int integerBits);
/// Of an integer that is not negative. Zero counts as 1.
ScalarMultiplier fixedInverseRoot(Scalar x);

/// Of an I32 that is at least 1.
Scalar fixedLog(Scalar x, int integerBits, int resultBits);

// These give fractions.

/// `x` is not positive.
Scalar fixedExp(Scalar x, int integerBits);
Scalar fixedSigmoid(Scalar x, int integerBits);
Scalar fixedTanh(Scalar x, int integerBits);

} // namespace tensmith
