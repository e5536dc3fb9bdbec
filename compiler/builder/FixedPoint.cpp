#include "compiler/builder/FixedPoint.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tensmith {
namespace {

using enum ElementType;

int magnitudeBits(ElementType type) { return 8 * static_cast<int>(storageBytes(type)) - 1; }
ElementType doubled(ElementType type) { return type == I16 ? I32 : I64; }

Scalar asScalar(Scalar like, ScalarOrNumber operand) {
  const Scalar *scalar = std::get_if<Scalar>(&operand.value);
  return scalar ? convert(*scalar, like.type()) : constantLike(like, operand);
}

/// Rounded to 32 bits first, whatever the type.
Scalar fixedConstant(Scalar like, double real, int integerBits) {
  double raw = std::round(std::ldexp(real, 31 - integerBits));
  return constantLike(like, std::llround(std::ldexp(raw, magnitudeBits(like.type()) - 31)));
}

Scalar one(Scalar like) { return highestScalar(like.builder(), like.type()); }

/// For a fraction in [-1/4, 0): four terms of the series around -1/8.
Scalar expNearZero(Scalar a) {
  Scalar x = a + fixedConstant(a, 0.125, 0), x2 = fixedProduct(x, x);
  Scalar higher = roundingShift(fixedProduct(x2, x2), 2) + fixedProduct(x2, x);
  Scalar series = x + roundingShift(fixedProduct(higher, fixedConstant(a, 1.0 / 3, 0)) + x2, 1);
  Scalar center = fixedConstant(a, std::exp(-0.125), 0), rest = fixedProduct(center, series);
  return a.type() == I16 ? saturate(convert(center, I32) + convert(rest, I32), I16) : center + rest;
}

/// 2 / (1 + a) for a fraction that is not negative, with 2 integer bits, by Newton's method.
Scalar twoOverOnePlus(Scalar a) {
  ElementType wide = doubled(a.type());
  Scalar half = convert((convert(a, wide) + convert(one(a), wide) + 1) >> 1, a.type());
  Scalar x = fixedConstant(a, 48.0 / 17, 2) + fixedProduct(half, fixedConstant(a, -32.0 / 17, 2));
  for (int step = 0; step < 3; ++step)
    x = x + saturatingShift(fixedProduct(x, fixedConstant(a, 1, 2) - fixedProduct(half, x)), 2);
  return x;
}

Scalar oneOverOnePlus(Scalar a) { return saturatingShift(twoOverOnePlus(a), 1); }

} // namespace

Multiplier Multiplier::of(double real) {
  int exponent = 0;
  int64_t mantissa = std::isfinite(real) ? std::llround(std::frexp(real, &exponent) * 0x1p31) : 0;
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent;
  }
  return exponent < -31 ? Multiplier() : Multiplier{static_cast<int32_t>(mantissa), exponent};
}

int32_t Multiplier::shortMantissa() const {
  return std::min<int64_t>((int64_t{mantissa} + (1 << 15)) >> 16, INT16_MAX);
}

Scalar fixedProduct(Scalar a, ScalarOrNumber b) {
  ElementType wide = doubled(a.type());
  int bits = magnitudeBits(a.type());
  Scalar exact = convert(a, wide) * convert(asScalar(a, b), wide);
  Scalar rounded = (exact + (int64_t{1} << (bits - 1))) >> bits;
  return convert(minimum(rounded, convert(one(a), wide)), a.type());
}

Scalar roundingShift(Scalar x, ScalarOrNumber bits) {
  Scalar amount = asScalar(x, bits), mask = (1 << amount) - 1;
  Scalar roundsUp = (x & mask) > (mask >> 1) + convert(x < 0, x.type());
  return (x >> amount) + convert(roundsUp, x.type());
}

Scalar saturatingShift(Scalar x, int bits) {
  bits = std::min(bits, magnitudeBits(x.type()));
  return saturate(convert(x, doubled(x.type())) << bits, x.type());
}

Scalar saturate(Scalar x, ElementType type) {
  Builder &builder = x.builder();
  return convert(clamp(x, convert(lowestScalar(builder, type), x.type()),
                       convert(highestScalar(builder, type), x.type())),
                 type);
}

Scalar leadingZeros(Scalar x) {
  Scalar bits = bitcast(x, U32), count = constantLike(bits, 0);
  for (int step = 16; step > 0; step /= 2) {
    Scalar isClear = (bits >> (32 - step)) == 0;
    count = select(isClear, count + step, count);
    bits = select(isClear, bits << step, bits);
  }
  return convert(count + convert(bits == 0, U32), I32);
}

Scalar scaleBy(Scalar x, ScalarOrNumber mantissa, ScalarOrNumber exponent) {
  Scalar power = asScalar(x, exponent);
  return roundingShift(fixedProduct(x << maximum(power, 0), mantissa), maximum(-power, 0));
}

Scalar scaleBy(Scalar x, const Multiplier &multiplier) {
  return scaleBy(x, multiplier.mantissa, multiplier.exponent);
}

Scalar scaleWideBy(Scalar x, Scalar shortMantissa, Scalar exponent) {
  Scalar bits = 15 - convert(exponent, I64);
  return convert((x * convert(shortMantissa, I64) + (1 << (bits - 1))) >> bits, I32);
}

ScalarMultiplier fixedReciprocal(Scalar x, int integerBits) {
  Scalar headroom = leadingZeros(x);
  return {oneOverOnePlus((x << headroom) & INT32_MAX), headroom - integerBits};
}

// Brings `x` into [2^27, 2^29) by a power of 4, and goes on by Newton's method with 3 integer bits.
ScalarMultiplier fixedInverseRoot(Scalar x) {
  Scalar pairs = ((leadingZeros(x) - 1) >> 1) - 1;
  Scalar normal = select(pairs < 0, x >> 2, x << (2 * pairs));
  Scalar half = roundingShift(normal >> 1, 1), root = fixedConstant(x, 1, 3);
  for (int step = 0; step < 5; ++step) {
    Scalar cube = saturatingShift(fixedProduct(fixedProduct(root, root), root), 6);
    root =
        saturatingShift(fixedProduct(fixedConstant(x, 1.5, 3), root) - fixedProduct(half, cube), 3);
  }
  root = fixedProduct(root, fixedConstant(x, std::numbers::sqrt2 / 2, 0));
  Scalar exponent = pairs - 11;
  return {select(x <= 1, INT32_MAX, root << maximum(exponent, 0)),
          select(x <= 1, 0, minimum(exponent, 0))};
}

// exp(x) is the exp of its last quarter, times exp(-2^n) for each bit n of the rest.
Scalar fixedExp(Scalar x, int integerBits) {
  constexpr int kUnderflowBit = 5;
  int fractionBits = magnitudeBits(x.type()) - integerBits;
  int64_t quarter = int64_t{1} << (fractionBits - 2);
  Scalar last = (x & (quarter - 1)) - quarter, rest = last - x;
  Scalar result = expNearZero(saturatingShift(last, integerBits));
  for (int bit = -2; bit < std::min(integerBits, kUnderflowBit); ++bit) {
    Scalar factor = fixedConstant(x, std::exp(-std::ldexp(1.0, bit)), 0);
    result = select((rest & (quarter << (bit + 2))) != 0, fixedProduct(result, factor), result);
  }
  if (integerBits > kUnderflowBit)
    result = select(x < -(int64_t{1} << (fractionBits + kUnderflowBit)), 0, result);
  return select(x == 0, one(x), result);
}

// x = r * 2^n, with n an odd number of quarters and r near 2^(-1/4), where a rational function
// gives the logarithm.
Scalar fixedLog(Scalar x, int integerBits, int resultBits) {
  using namespace std::numbers;
  const double fourthRoot = std::sqrt(sqrt2);
  auto fraction = [&](double real) { return fixedConstant(x, real, 0); };
  int bits = resultBits + 1;
  Scalar quarter = fixedConstant(x, 0.25, bits);
  Scalar zeros = leadingZeros(x), moreZeros = leadingZeros(fixedProduct(x, fraction(sqrt2 / 2)));
  Scalar r = minimum(saturatingShift(fixedProduct(x << (zeros - 1), fraction(sqrt2 / 2)), 1),
                     saturate(convert(x, I64) << convert(moreZeros - 1, I64), I32));
  Scalar n = maximum(((integerBits - zeros) << (31 - bits)) + quarter,
                     ((integerBits + 1 - moreZeros) << (31 - bits)) - quarter);
  Scalar center = fraction(1 / fourthRoot), q = (r - center) * 2, q2 = fixedProduct(q, q);
  Scalar p = convert((convert(r, I64) + convert(center, I64) + 1) >> 1, I32);
  Scalar numerator =
      fixedProduct(q, r) + fixedProduct(fixedProduct(q, q2), fraction(11.0 / 240 * fourthRoot));
  Scalar inner =
      fraction(2 / fourthRoot - fourthRoot) + q + fixedProduct(q2, fraction(fourthRoot / 20));
  Scalar inverse =
      oneOverOnePlus(fixedProduct(p, inner) + fixedProduct(q, fraction(fourthRoot / 4)));
  return saturatingShift(
      fixedProduct(n, fraction(ln2)) + fixedProduct(roundingShift(numerator, bits), inverse), 1);
}

Scalar fixedSigmoid(Scalar x, int integerBits) {
  Scalar upper = oneOverOnePlus(fixedExp(select(x > 0, -x, x), integerBits));
  return select(x == 0, fixedConstant(x, 0.5, 0), select(x > 0, upper, one(x) - upper));
}

Scalar fixedTanh(Scalar x, int integerBits) {
  Scalar decay = fixedExp(select(x < 0, x, -x), integerBits + 1);
  Scalar magnitude = saturatingShift(twoOverOnePlus(decay) - fixedConstant(x, 1, 2), 2);
  return select(x == 0, 0, select(x < 0, -magnitude, magnitude));
}

} // namespace tensmith
