// The elementary functions on f32 and f64. Special values follow Annex F of the C standard.
#pragma once

#include "compiler/codegen/math/Coefficients.h"
#include "compiler/codegen/math/Wide.h"

#include <cmath>

namespace tensmith::ieee {

// Exponential.cpp
Real exp(Real x);
/// For a softmax's weights, where x <= 0. Results under 2^-100 are 0: they cannot change the sum,
/// and their products would be subnormal, which some processors take a hundred cycles over.
Real flushedExp(Real x);
Real exp2(Real x);
Real expm1(Real x);
Real sinh(Real x);
Real cosh(Real x);
Real tanh(Real x);
Real erf(Real x);
Real erfc(Real x);
Real pow(Real x, Real y);
Real cbrt(Real x);

// Logarithm.cpp
Real log(Real x);
Real log2(Real x);
Real log10(Real x);
Real log1p(Real x);
Real asinh(Real x);
Real acosh(Real x);
Real atanh(Real x);
/// The logarithm of a positive, finite number, with a dozen bits to spare.
Wide wideLog(Real x);

// Trigonometry.cpp
Real sin(Real x);
Real cos(Real x);
Real tan(Real x);
Real asin(Real x);
Real acos(Real x);
Real atan(Real x);
Real atan2(Real y, Real x);

// Remainder.cpp
Real fmod(Real x, Real y);
/// x = quadrant * pi / 2 + angle, modulo 2 pi. Only the low two bits of the quadrant count.
struct ReducedAngle {
  Int quadrant;
  Wide angle;
};
/// `x` must not be negative.
ReducedAngle reduceAngle(Real x);

inline Real evaluate(const Polynomial &polynomial, Real x) {
  return horner(x, x.choose(polynomial.f32, polynomial.f64));
}

/// x^3 P(x^2), which is what an odd function adds to x.
inline Real oddTail(const Polynomial &polynomial, Real x) {
  Real square = x * x;
  return evaluate(polynomial, square) * square * x;
}

/// Whether x^2 vanishes beside 1, for a magnitude x.
inline Mask isTiny(Real x) { return x < x.choose(0x1p-12, 0x1p-27); }

/// An integer as a float, and in the low bits of an Int whose high bits are arbitrary.
struct Whole {
  Real real;
  Int bits;
};

/// The integer nearest to x * factor, which must be under 2^(fractionBits - 1) in magnitude; the
/// offset is added to `bits` alone. A sum as large as this one has no bits left for a fraction.
inline Whole nearestWhole(Real x, double factor, int offset = 0) {
  double shifter = std::ldexp(1.5, x.fractionBits()) + offset;
  Real shifted = fma(x, factor, shifter);
  return {shifted - shifter, bitsOf(shifted)};
}

/// x = mantissa * 2^exponent.
struct Decomposed {
  Real mantissa, exponent;
};
/// Splits a positive, finite number, subnormal or not, with the mantissa in [sqrt(1/2), sqrt(2)).
Decomposed decompose(Real x);

} // namespace tensmith::ieee
