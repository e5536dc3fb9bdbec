// exp, and the functions that are built on it.
#include "compiler/codegen/math/Functions.h"

namespace tensmith::ieee {
namespace {

/// 2^n, given the biased exponent in the low bits. The lowest exponent gives 0.
Real powerOfTwo(Int biased) { return fromBits(biased << (biased.width() == 32 ? 23 : 52)); }

/// Past this magnitude, exp is 0 or infinite even when multiplied by a modest factor.
double expLimit(Real x) { return x.choose(170.0, 1400.0); }

/// The n nearest to x * factor, offset for `scale`.
Whole nearestExponent(Real x, double factor) {
  return nearestWhole(x, factor, 2 * x.exponentBias());
}

/// x * 2^n, in two halves so that it overflows and underflows where the exact result does.
Real scale(Real x, Int twiceBiased) {
  Int half = twiceBiased >> 1;
  Real partial = x * powerOfTwo(half);
  return partial * powerOfTwo(twiceBiased - half);
}

/// x - n * step, where x is near enough to n * step for the first product to cancel exactly.
Real subtractMultiple(Real x, Real n, WideConstant step) {
  Wide negated = WideConstant{-step.high, -step.low}.like(x);
  return fma(n, negated.low, fma(n, negated.high, x));
}

/// exp(r) - 1 for |r| <= ln(2) / 2.
Real expm1Reduced(Real r) {
  Real p = evaluate(kExpm1, r);
  return fma(r * r, p, r);
}

/// mantissa * 2^exponent, ready for `scale`.
struct Scaled {
  Wide mantissa;
  Int exponent;
};

/// exp(x) to about a quarter of an ULP, so that results which are exact come out exact.
Scaled wideExp(Wide x) {
  Whole n = nearestExponent(x.high, kLog2E.high);
  Wide step = -kLn2.like(x.high);
  Real head = fma(n.real, step.high, x.high);
  Wide r = exactSum(head, fma(n.real, step.low, x.low));
  // exp(high + low) = 1 + high + high^2 P(high) + low (1 + high)
  Wide linear = orderedSum(r.high.constant(1), r.high);
  Real rest = fma(r.low, linear.high, linear.low);
  Real p = evaluate(kExpm1, r.high);
  return {orderedSum(linear.high, fma(r.high * r.high, p, rest)), n.bits};
}

/// exp(x) / 2 for x >= 0, which stays finite a little longer than exp(x).
Real halfExp(Real x) {
  Scaled e = wideExp(widen(atMost(x, expLimit(x))));
  return scale(e.mantissa.high, e.exponent - 1);
}

/// erfc(x) for x >= 0, as exp(-x^2) (1 + P(t)) / (1 + 2x).
Real erfcOfMagnitude(Real x) {
  x = atMost(x, x.choose(11.0, 28.0));
  Real one = x.constant(1);
  // t = (x - 2) / (x + 2), corrected by the residual (x - 2) - t (x + 2).
  Real reciprocal = 1 / (x + 2);
  Real t = fma(reciprocal, -4, 1);
  Real residual = fma(-t, x, fma(t + 1, -2, x));
  t = fma(residual, reciprocal, t);

  Wide numerator = orderedSum(one, evaluate(kErfc, t));
  Wide ratio = numerator / exactSum(one, x + x);
  Scaled gaussian = wideExp(exactProduct(-x, x));
  return scale((gaussian.mantissa * ratio).rounded(), gaussian.exponent);
}

/// erf = N / (N + D), where N / D fits the odds erf / erfc. In this form the rounding errors of
/// both polynomials fade as erf nears 1, and D's root at 4 makes it exactly 1 from there on.
Real erfFromOdds(Real x) {
  std::span<const double> coefficients = kErfOdds.f32;
  Real a = atMost(abs(x), 4);
  Real numerator = fma(horner(a, coefficients.first(coefficients.size() - 4)), a, a);
  Real factor = fma(horner(a, coefficients.last(4)), a, 1);
  return copysign(tameQuotient(numerator, fma(fma(a, -0.25, 1), factor, numerator)), x);
}

} // namespace

// exp(x) = exp(r) * 4^n. Reducing by ln(4) takes a longer polynomial than ln(2) does, but 2^n then
// always fits a float, and two multiplications reach both the subnormals and infinity. At the lower
// bound 2^n is 0, so a very negative argument never passes through a subnormal.
Real exp(Real x) {
  constexpr WideConstant ln4{2 * kLn2.high, 2 * kLn2.low};
  x = clamp(x, -x.exponentBias() * ln4.high, expLimit(x));
  Whole n = nearestWhole(x, 1 / ln4.high, x.exponentBias());
  Real r = subtractMultiple(x, n.real, ln4);
  Real power = powerOfTwo(n.bits);
  return fma(evaluate(kExp, r), r, 1) * power * power;
}

Real flushedExp(Real x) {
  Whole n = nearestWhole(x, kLog2E.high, x.exponentBias());
  Real r = subtractMultiple(x, n.real, kLn2);
  Real mantissa = fma(fma(evaluate(kExpm1, r), r, 1), r, 1);
  return select(x < -100 * kLn2.high, 0, mantissa * powerOfTwo(n.bits));
}

Real exp2(Real x) {
  x = clamp(x, -expLimit(x), expLimit(x));
  Whole n = nearestExponent(x, 1);
  return scale(expm1Reduced((x - n.real) * kLn2.high) + 1, n.bits);
}

// exp(x) - 1 = 2 (h expm1(r) + h - 1/2) with h = 2^(n-1), since 2^n itself may overflow.
Real expm1(Real x) {
  Real bounded = clamp(x, -40, x.choose(89.0, 710.0));
  Whole n = nearestWhole(bounded, kLog2E.high, x.exponentBias() - 1);
  Real p = expm1Reduced(subtractMultiple(bounded, n.real, kLn2));
  Real h = powerOfTwo(n.bits);
  return select(abs(x) < 0x1p-60, x, fma(p, h, h - 0.5) * 2);
}

Real sinh(Real x) {
  Real a = abs(x);
  Real h = halfExp(a);
  Real small = a + oddTail(kSinh, a);
  return copysign(select(a < 1, small, h - 0.25 / h), x);
}

Real cosh(Real x) {
  Real h = halfExp(abs(x));
  return h + 0.25 / h;
}

// tanh|x| = -e / (e + 2) with e = expm1(-2|x|). The error of a one-term reduction grows with n
// more slowly than 2^n shrinks it.
Real tanh(Real x) {
  Real y = atMost(abs(x), 20) * -2;
  Whole n = nearestWhole(y, kLog2E.high, x.exponentBias());
  Real p = expm1Reduced(fma(n.real, -kLn2.high, y));
  Real power = powerOfTwo(n.bits);
  Real e = fma(p, power, power - 1);
  // Near 1, the distance from 1 is computed instead, since `1 + tanh(x)` exposes its last bit.
  Mask isLarge = y < -2;
  Real quotient = tameQuotient(select(isLarge, fma(p, power, power), e), e + 2);
  return copysign(select(isLarge, fma(quotient, -2, 1), quotient), x);
}

Real erf(Real x) {
  if (x.width() == 32)
    return erfFromOdds(x);
  Real a = abs(x);
  Real small = fma(evaluate(kErf, a * a), a, a);
  return copysign(select(a < 1, small, 1 - erfcOfMagnitude(a)), x);
}

Real erfc(Real x) {
  Real tail = erfcOfMagnitude(abs(x));
  return select(x < 0, 2 - tail, tail);
}

Real pow(Real x, Real y) {
  Real a = abs(x);
  Wide logarithm = wideLog(a);
  logarithm.high = select(a == 0, -kInfinity, select(a < kInfinity, logarithm.high, a));
  Wide exponent = logarithm * y;
  exponent.low = select(abs(exponent.high) < expLimit(x), exponent.low, 0);
  exponent.high = clamp(exponent.high, -expLimit(x), expLimit(x));
  Scaled e = wideExp(exponent);
  Real result = select(a == 1, 1, scale(e.mantissa.high, e.exponent));

  Mask isWhole = trunc(y) == y;
  Real half = y * 0.5;
  Mask isOdd = isWhole & ~(trunc(half) == half);
  result = select(isOdd, copysign(result, x), result);
  Mask hasNoRealValue = (x < 0) & (a < kInfinity) & ~isWhole;
  return select(y == 0, 1, select(hasNoRealValue, kNaN, result));
}

// One step of Newton's method takes the estimate to nearly correct rounding.
Real cbrt(Real x) {
  Real a = abs(x);
  Real estimate = exp(log(a) * kThird.high);
  Wide quotient = widen(a) / exactProduct(estimate, estimate);
  Real root = fma((quotient.high - estimate) + quotient.low, kThird.high, estimate);
  return select((a > 0) & (a < kInfinity), copysign(root, x), x);
}

} // namespace tensmith::ieee
