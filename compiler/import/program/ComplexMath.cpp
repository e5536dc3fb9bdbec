#include "compiler/import/program/ComplexMath.h"

#include <cmath>

namespace tensmith::program {
namespace {

Number wide(Number z) { return convertParts(z, ElementType::F64); }
Number realLike(Number z, double value) {
  return {constantLike(z.re, value), constantLike(z.re, 0)};
}
Number timesI(Number z) { return {-z.im, z.re}; }
Number overI(Number z) { return {z.im, -z.re}; }
/// A zero factor wins over an infinite one.
Scalar scaleBy(Scalar magnitude, Scalar factor) {
  return select(factor == 0, factor, magnitude * factor);
}

Scalar hypot(Scalar x, Scalar y) {
  Scalar large = maximum(abs(x), abs(y)), ratio = minimum(abs(x), abs(y)) / large;
  return select((abs(x) == HUGE_VAL) | (abs(y) == HUGE_VAL), HUGE_VAL,
                select(large == 0, 0, large * sqrt(1 + ratio * ratio)));
}

/// sqrt(1 - z) and sqrt(1 + z), from which Kahan builds the inverse sines and cosines.
std::pair<Number, Number> rootsAroundOne(Number z) {
  return {complexSqrt({1 - z.re, -z.im}), complexSqrt({1 + z.re, z.im})};
}

} // namespace

Number complexAbs(Number z) {
  auto [x, y] = wide(z);
  return {hypot(x, y)};
}

Number complexSign(Number z) {
  auto [x, y] = wide(z);
  Scalar magnitude = hypot(x, y);
  return select(magnitude == 0, Number{x, y}, Number{x / magnitude, y / magnitude});
}

Number complexSqrt(Number z) {
  auto [x, y] = wide(z);
  Scalar large = sqrt(0.5 * abs(x) + 0.5 * hypot(x, y));
  Scalar small = select(large == 0, 0, select(abs(y) == HUGE_VAL, HUGE_VAL, abs(y) / (2 * large)));
  return {select(x < 0, small, large), copySign(select(x < 0, large, small), y)};
}

Number complexRsqrt(Number z) { return realLike(wide(z), 1) / complexSqrt(z); }

Number complexCbrt(Number z) {
  auto [x, y] = wide(z);
  Scalar magnitude = cbrt(hypot(x, y)), angle = atan2(y, x) / 3;
  return {magnitude * cos(angle), magnitude * sin(angle)};
}

Number complexExp(Number z) {
  auto [x, y] = wide(z);
  Scalar magnitude = exp(x);
  return {magnitude * cos(y), scaleBy(magnitude, sin(y))};
}

Number complexExpm1(Number z) {
  auto [x, y] = wide(z);
  Scalar half = sin(0.5 * y);
  return {expm1(x) * cos(y) - 2 * half * half, scaleBy(exp(x), sin(y))};
}

Number complexLog(Number z) {
  auto [x, y] = wide(z);
  Scalar magnitude = hypot(x, y), large = maximum(abs(x), abs(y)), small = minimum(abs(x), abs(y));
  return {select(abs(magnitude - 1) < 0.25, 0.5 * log1p((large - 1) * (large + 1) + small * small),
                 log(magnitude)),
          atan2(y, x)};
}

Number complexLog1p(Number z) {
  auto [x, y] = wide(z);
  Scalar magnitude = hypot(1 + x, y);
  return {select(abs(magnitude - 1) < 0.25, 0.5 * log1p(x * (2 + x) + y * y), log(magnitude)),
          atan2(y, 1 + x)};
}

Number complexLogistic(Number z) {
  Number one = realLike(wide(z), 1);
  return one / (one + complexExp({-z.re, -z.im}));
}

Number complexPow(Number base, Number exponent) {
  Number power = wide(exponent);
  Scalar vanishes = (base.re == 0) & (base.im == 0) & (power.re > 0);
  return select((power.re == 0) & (power.im == 0), realLike(power, 1),
                select(vanishes, realLike(power, 0), complexExp(power * complexLog(base))));
}

Number complexAtan2(Number y, Number x) {
  Number a = wide(x), b = wide(y);
  return overI(complexLog((a + timesI(b)) / complexSqrt(a * a + b * b)));
}

Number complexSinh(Number z) {
  auto [x, y] = wide(z);
  return {sinh(x) * cos(y), scaleBy(cosh(x), sin(y))};
}

Number complexCosh(Number z) {
  auto [x, y] = wide(z);
  return {cosh(x) * cos(y), scaleBy(sinh(x), sin(y))};
}

Number complexTanh(Number z) {
  constexpr double kSaturated = 300; // Short of where the square of sinh overflows.
  auto [x, y] = wide(z);
  Scalar s = sinh(clamp(x, -kSaturated, kSaturated)), c = cos(y), norm = s * s + c * c;
  return {s * sqrt(1 + s * s) / norm, sin(y) * c / norm};
}

Number complexSin(Number z) { return overI(complexSinh(timesI(z))); }
Number complexCos(Number z) { return complexCosh(timesI(z)); }
Number complexTan(Number z) { return overI(complexTanh(timesI(z))); }

Number complexAsin(Number z) {
  auto [a, b] = rootsAroundOne(wide(z));
  return {atan2(wide(z).re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re)};
}

Number complexAcos(Number z) {
  auto [a, b] = rootsAroundOne(wide(z));
  return {2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re)};
}

Number complexAcosh(Number z) {
  Number angle = complexAcos(z);
  return {abs(angle.im), copySign(angle.re, wide(z).im)};
}

Number complexAtanh(Number z) {
  auto [x, y] = wide(z);
  Scalar gap = 1 - abs(x);
  return {copySign(0.25 * log1p(4 * abs(x) / (gap * gap + y * y)), x),
          0.5 * atan2(2 * y, (1 - x) * (1 + x) - y * y)};
}

Number complexAsinh(Number z) { return overI(complexAsin(timesI(z))); }
Number complexAtan(Number z) { return overI(complexAtanh(timesI(z))); }

} // namespace tensmith::program
