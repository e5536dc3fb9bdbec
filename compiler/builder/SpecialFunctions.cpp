#include "compiler/builder/SpecialFunctions.h"

#include <cmath>
#include <numbers>
#include <span>
#include <vector>

namespace tensmith {
namespace {

using std::numbers::pi;

/// B2, B4, ...
constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
/// From here on, the series in those numbers are as good as F64.
constexpr int kAsymptotic = 10;

Scalar wide(Scalar x) { return convert(x, ElementType::F64); }
Scalar isPole(Scalar x) { return (x <= 0) & (x == floor(x)); }

/// The constant term comes first.
Scalar polynomial(Scalar x, std::span<const double> coefficients) {
  Scalar sum = constantLike(x, coefficients.back());
  for (size_t n = coefficients.size() - 1; n-- > 0;)
    sum = sum * x + coefficients[n];
  return sum;
}

/// The sum over k >= 1 of B(2k) / (divisor(2k) * x^(2k - 2)).
Scalar bernoulliSeries(Scalar x, double (*divisor)(double order)) {
  std::vector<double> coefficients;
  for (double number : kBernoulli)
    coefficients.push_back(number / divisor(2.0 * (coefficients.size() + 1)));
  return polynomial(1 / (x * x), coefficients);
}

/// The terms 1, ratio(1), ratio(1) * ratio(2), ...
std::vector<double> seriesOf(int count, double (*ratio)(double k)) {
  std::vector<double> terms = {1};
  for (int k = 1; k < count; ++k)
    terms.push_back(terms.back() * ratio(k));
  return terms;
}

/// inverseErf(x) / x to F32's precision, for `w` = -log(1 - x^2) up to 16. The coefficients are
/// from M. Giles, "Approximating the erfinv function".
Scalar inverseErfRatio(Scalar w) {
  constexpr double kCentral[] = {1.50140941,     0.246640727,    -0.00417768164,
                                 -0.00125372503, 0.00021858087,  -4.39150654e-06,
                                 -3.5233877e-06, 3.43273939e-07, 2.81022636e-08};
  constexpr double kTail[] = {2.83297682,    1.00167406,     0.00943887047,
                              -0.0076224613, 0.00573950773,  -0.00367342844,
                              0.00134934322, 0.000100950558, -0.000200214257};
  return select(w < 5, polynomial(w - 2.5, kCentral), polynomial(sqrt(w) - 3, kTail));
}

} // namespace

// Stirling's series, after the reflection formula and gamma(x + 1) = x gamma(x).
Scalar logGamma(Scalar argument) {
  Scalar x = wide(argument), z = select(x < 0, 1 - x, x), small = z < kAsymptotic, rising = z;
  for (int k = 1; k < kAsymptotic; ++k)
    rising = rising * (z + k);
  z = select(small, z + kAsymptotic, z);
  Scalar result = (z - 0.5) * (log(z) - 1) + (0.5 * std::log(2 * pi) - 0.5) +
                  bernoulliSeries(z, [](double n) { return n * (n - 1); }) / z -
                  log(select(small, rising, 1));
  result = select(x < 0, log(pi / abs(sin(pi * (x - round(x))))) - result, result);
  result = select((x == 1) | (x == 2), 0, select(abs(x) == HUGE_VAL, HUGE_VAL, result));
  return convert(result, argument.type());
}

Scalar digamma(Scalar argument) {
  Scalar x = wide(argument), z = select(x < 0, 1 - x, x), result = constantLike(x, 0);
  for (int k = 0; k < kAsymptotic; ++k)
    result = result - 1 / (z + k);
  z = z + kAsymptotic;
  result = result + log(z) - 0.5 / z - bernoulliSeries(z, [](double n) { return n; }) / (z * z);
  result = select(x < 0, result - pi / tan(pi * (x - round(x))), result);
  return convert(select(isPole(x), NAN, result), argument.type());
}

// Euler and Maclaurin's formula.
Scalar zeta(Scalar exponent, Scalar offset) {
  Scalar s = wide(exponent), q = wide(offset), sum = constantLike(s, 0);
  for (int k = 0; k < kAsymptotic; ++k)
    sum = sum + pow(q + k, -s);
  Scalar end = q + kAsymptotic, tail = end / (s - 1) + 0.5, factor = s / (2 * end);
  int order = 2;
  for (double number : kBernoulli) {
    tail = tail + number * factor;
    factor = factor * (s + order - 1) * (s + order) / (end * end * ((order + 1) * (order + 2)));
    order += 2;
  }
  sum = sum + tail * pow(end, -s);
  sum = select(isPole(q), select(s == 2 * floor(s / 2), constantLike(s, HUGE_VAL), NAN), sum);
  sum = select((s < 1) | ((q <= 0) & (s != floor(s))), NAN, sum);
  return convert(select(s == 1, HUGE_VAL, sum), exponent.type());
}

Scalar polygamma(Scalar order, Scalar argument) {
  Scalar n = wide(order), x = wide(argument), size = exp(logGamma(n + 1)) * zeta(n + 1, x);
  Scalar result = select(n == 0, digamma(x), select(n == 2 * floor(n / 2), -size, size));
  return convert(select((n < 0) | (n != floor(n)), NAN, result), argument.type());
}

Scalar inverseErf(Scalar argument) {
  Scalar x = abs(widen(argument)), w = -log((1 - x) * (1 + x)), y = x * inverseErfRatio(w);
  if (x.type() == ElementType::F64) {
    // Newton's method; in the tail on log erfc, which is nearly a parabola.
    y = select(w < 16, y, sqrt(w - 0.5 * log(pi / 4 * w)));
    for (int step = 0; step < 3; ++step) {
      Scalar rest = erfc(y), error = select(x < 0.5, erf(y) - x, rest * log((1 - x) / rest));
      y = y - error * exp(y * y) * (std::sqrt(pi) / 2);
    }
  }
  return copySign(convert(select(x == 1, HUGE_VAL, y), argument.type()), argument);
}

Scalar scaledBesselI1(Scalar argument) {
  constexpr double kEndOfPowerSeries = 20;
  Scalar x = abs(wide(argument));
  Scalar near = polynomial(x * x, seriesOf(40, [](double k) { return 1 / (4 * k * (k + 1)); }));
  Scalar far = polynomial(
      1 / x, seriesOf(24, [](double k) { return ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k); }));
  Scalar result = select(x < kEndOfPowerSeries, 0.5 * x * exp(-x) * near, far / sqrt(2 * pi * x));
  return copySign(convert(result, argument.type()), argument);
}

} // namespace tensmith
