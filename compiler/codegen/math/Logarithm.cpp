// log, and the functions that are built on it.
#include "compiler/codegen/math/Functions.h"

#include <numbers>

namespace tensmith::ieee {
namespace {

/// Replaces a logarithm where its argument is not positive and finite.
Real withSpecialValues(Real argument, Real logarithm) {
  Real special = select(argument == 0, -kInfinity, select(argument < 0, kNaN, argument));
  return select((argument > 0) & (argument < kInfinity), logarithm, special);
}

/// log(x) + correction, where a correction is small beside the result.
Real finiteLog(Decomposed x, std::optional<Real> correction = {}) {
  Real f = x.mantissa - 1;
  Wide ln2 = kLn2.like(f);
  Real small = correction ? fma(x.exponent, ln2.low, *correction) : x.exponent * ln2.low;
  Real p = evaluate(kLog1p, f);
  return fma(x.exponent, ln2.high, fma(f * f, p, small) + f);
}

/// log(x * 2^doublings), by log(high + low) = log(high) + low / high.
Real logOfWide(Wide x, std::optional<Real> doublings = {}) {
  Decomposed parts = decompose(x.high);
  if (doublings)
    parts.exponent = parts.exponent + *doublings;
  return finiteLog(parts, x.low / x.high);
}

/// log(a + sqrt(a^2 + offset)) for a >= 0. Where the square might overflow, it is log(2a).
Real logOfHyperbola(Real a, double offset) {
  Wide sum = sqrt(exactProduct(a, a) + a.constant(offset)) + a;
  Mask isLarge = a > 0x1p30;
  return logOfWide(select(isLarge, widen(a), sum), select(isLarge, 1, a.constant(0)));
}

} // namespace

Decomposed decompose(Real x) {
  int fractionBits = x.fractionBits();
  Mask isSubnormal = x < std::ldexp(1.0, 1 - x.exponentBias());
  Int bits = bitsOf(select(isSubnormal, x * std::ldexp(1.0, fractionBits), x));
  // Counting from the bits of sqrt(1/2) makes the exponent field step there, and not at 1.
  Int start = bitsOf(x.constant(std::numbers::sqrt2 / 2));
  Int exponent = shiftRightSigned(bits - start, fractionBits);
  Real mantissa = fromBits(bits - (exponent << fractionBits));
  return {mantissa, toReal(select(isSubnormal, exponent - fractionBits, exponent))};
}

// log(m) = 2 atanh(s) = 2 (s + s^3 / 3 + s^5 P(s^2)), with s = (m - 1) / (m + 1).
Wide wideLog(Real x) {
  auto [mantissa, exponent] = decompose(x);
  Wide s = widen(mantissa - 1) / orderedSum(x.constant(1), mantissa);
  Wide square = s * s;
  Wide third = kThird.like(x);
  Wide series = orderedSum(third.high, fma(evaluate(kAtanh, square.high), square.high, third.low));
  Wide half = s + square * s * series;
  return kLn2.like(x) * exponent + Wide{half.high * 2, half.low * 2};
}

Real log(Real x) { return withSpecialValues(x, finiteLog(decompose(x))); }

Real log2(Real x) {
  auto [mantissa, exponent] = decompose(x);
  Real f = mantissa - 1;
  Wide factor = kLog2E.like(x);
  Real tail = fma(evaluate(kLog1p, f) * f, factor.high, factor.low) * f;
  return withSpecialValues(x, fma(f, factor.high, tail) + exponent);
}

Real log10(Real x) {
  constexpr WideConstant log10E{0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
  return withSpecialValues(x, (wideLog(x) * log10E.like(x)).rounded());
}

Real log1p(Real x) {
  Wide sum = exactSum(x.constant(1), atMost(x, x.choose(0x1.fffffcp127, 0x1.ffffffffffffep1023)));
  return select(x == 0, x, withSpecialValues(x + 1, logOfWide(sum)));
}

Real asinh(Real x) {
  Real a = abs(x);
  return select(~isTiny(a) & (a < kInfinity), copysign(logOfHyperbola(a, 1), x), x);
}

Real acosh(Real x) { return select(x < 1, kNaN, select(x < kInfinity, logOfHyperbola(x, -1), x)); }

// atanh(a) = log((1 + a) / (1 - a)) / 2
Real atanh(Real x) {
  Real a = abs(x), one = x.constant(1);
  Wide sum = orderedSum(one, a);
  Wide ratio = sum / orderedSum(one, -a);
  Real result = withSpecialValues(ratio.high, logOfWide(ratio)) * 0.5;
  return select(isTiny(a), x, copysign(result, x));
}

} // namespace tensmith::ieee
