// Compares each function on f32 and f64 with the C library in long double.
#include "compiler/codegen/math/TestKernel.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <numbers>
#include <random>

namespace tensmith {
namespace {

struct Function {
  std::string op;
  double maxUlp;
  long double (*unary)(long double);
  long double (*binary)(long double, long double);
};

void PrintTo(const Function &function, std::ostream *out) { *out << function.op; }

const Function kFunctions[] = {
    {"math.exp", 2, expl},
    {"math.exp2", 2, exp2l},
    {"math.expm1", 2, expm1l},
    {"math.log", 2, logl},
    {"math.log2", 2, log2l},
    {"math.log10", 2, log10l},
    {"math.log1p", 2, log1pl},
    {"math.erf", 2.8, erfl},
    {"math.erfc", 2, erfcl},
    {"math.sin", 2, sinl},
    {"math.cos", 2, cosl},
    {"math.tan", 2, tanl},
    {"math.asin", 2, asinl},
    {"math.acos", 2, acosl},
    {"math.atan", 2, atanl},
    {"math.sinh", 2, sinhl},
    {"math.cosh", 2, coshl},
    {"math.tanh", 2.6, tanhl},
    {"math.asinh", 2, asinhl},
    {"math.acosh", 2, acoshl},
    {"math.atanh", 2, atanhl},
    {"math.cbrt", 2, cbrtl},
    {"math.rsqrt", 1.5, [](long double x) { return 1 / sqrtl(x); }},
    {"math.round", 0, roundl},
    {"math.atan2", 2, nullptr, atan2l},
    {"math.powf", 2, nullptr, powl},
    {"arith.remf", 0, nullptr, fmodl},
};

template <typename T>
std::vector<T> specialValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> seeds = {0, 0.5, 1, 1.5, 2, 3, 4, 0x1p17, 0x1p23, 0x1p24, 0x1p45, 0x1p52, 0x1p53};
  for (T limit : {Limits::denorm_min(), Limits::min(), Limits::max()})
    seeds.insert(seeds.end(), {limit, std::log(limit), std::log2(limit), std::acosh(limit)});
  // The last two are the f32 and the f64 that lie nearest to a multiple of pi / 2.
  seeds.insert(seeds.end(), {T(std::numbers::pi), T(0x1.f37c8ap+95), T(0x1.6ac5b262ca1ffp+849)});
  std::vector<T> values;
  for (T seed : seeds)
    for (T x : {seed, std::nextafter(seed, T(0)), std::nextafter(seed, Limits::infinity())})
      values.insert(values.end(), {x, -x});
  return values;
}

template <typename T>
struct Arguments {
  std::vector<T> x, y;

  void add(long double first, long double second) {
    x.push_back(first);
    y.push_back(second);
  }
};

/// Set TENSMITH_MATH_ROUNDS to search harder for the worst case.
int roundCount() {
  const char *text = std::getenv("TENSMITH_MATH_ROUNDS");
  return text ? std::stoi(text) : 1;
}

template <typename T>
Arguments<T> makeArguments(int seed) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  std::mt19937_64 random(seed);
  auto anyBits = [&] { return std::bit_cast<T>(Bits(random())); };
  auto within = [&](double limit) { return int64_t(random()) * 0x1p-63L * limit; };
  auto anyScale = [&](int octaves) { return within(std::exp2(double(within(octaves)))); };
  double logOfLeast = -std::log(std::numeric_limits<T>::denorm_min());

  Arguments<T> arguments;
  std::vector<T> specials = specialValues<T>();
  for (T x : specials)
    for (T y : specials)
      arguments.add(x, y);
  constexpr int kSteps = 10000;
  for (int i = 0; i < kSteps; ++i) {
    for (double limit : {0.25, 1.0, 2.0, 5.0, 30.0, logOfLeast})
      arguments.add(limit * (2.0 * i / kSteps - 1) + within(limit / kSteps), within(8));
    arguments.add(anyBits(), anyBits());
    arguments.add(anyScale(50), anyScale(50));
    arguments.add(1 + anyScale(30) / 1e6, anyScale(30));
    arguments.add(std::round(anyScale(50)) * std::numbers::pi_v<long double> / 2, i % 64 - 32);
    // Powers that span the type's whole range, where an error in the logarithm counts most.
    T base = 1 + within(0.5);
    arguments.add(base, within(logOfLeast) / std::log(base));
  }
  return arguments;
}

/// The error in units in the last place; infinite for a wrong NaN, infinity or sign.
template <typename T>
double ulpError(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(actual) || std::isnan(exact))
    return std::isnan(actual) && std::isnan(exact) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact) || (exact == 0 && actual != 0))
    return INFINITY;
  if (std::isinf(actual) || std::isinf(T(exact)))
    return actual == T(exact) ? 0 : INFINITY;
  int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent);
}

template <typename T>
void checkAccuracy(const Function &function, const std::string &type) {
  std::string body = fmt::format("%r = {} %x{} : !T", function.op, function.binary ? ", %y" : "");
  TestKernel scalar(body, type, type, 1), vector(body, type, type, 8);
  double worst = -1;
  std::string where;
  for (int round = 0; round < roundCount(); ++round) {
    auto [x, y] = makeArguments<T>(round);
    std::vector<T> alone = scalar.run<T>(x, y), together = vector.run<T>(x, y);
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_EQ(ulpError(together[i], alone[i]), 0) << "lanes differ from scalars at " << x[i];
      long double exact = function.binary ? function.binary(x[i], y[i]) : function.unary(x[i]);
      if (double error = ulpError(alone[i], exact); error > worst) {
        worst = error;
        where = fmt::format("({}, {}) gives {}, not {}", x[i], y[i], alone[i], T(exact));
      }
    }
  }
  fmt::print("{} {}: {:.2f} ULP\n", function.op, type, worst);
  EXPECT_LE(worst, function.maxUlp) << where;
}

class Accuracy : public testing::TestWithParam<Function> {};

TEST_P(Accuracy, F32) { checkAccuracy<float>(GetParam(), "f32"); }
TEST_P(Accuracy, F64) { checkAccuracy<double>(GetParam(), "f64"); }

INSTANTIATE_TEST_SUITE_P(Math, Accuracy, testing::ValuesIn(kFunctions), [](const auto &test) {
  return test.param.op.substr(test.param.op.find('.') + 1);
});

std::vector<float> evaluate(const std::string &op, const std::vector<float> &x,
                            const std::vector<float> &y = {}) {
  return TestKernel("%r = " + op + " : !T", "f32", "f32", 8).run<float>(x, y);
}

TEST(Exactness, ExpOfMaskedScoresIsZeroWithoutUnderflow) {
  TestKernel exp("%r = math.exp %x : !T", "f32", "f32", 8);
  std::feclearexcept(FE_UNDERFLOW);
  std::vector<float> result = exp.run<float, float>({-INFINITY, -3e38, -1e9, -1e4, 0}, {});
  EXPECT_FALSE(std::fetestexcept(FE_UNDERFLOW));
  EXPECT_EQ(result, (std::vector<float>{0, 0, 0, 0, 1}));
}

TEST(Exactness, SaturatingFunctionsReachOneAndNeverPassIt) {
  std::vector<float> x = {INFINITY, 1e30, 10};
  for (int steps = 3 << 16; steps < 10 << 16; ++steps)
    x.push_back(float(steps) * 0x1p-16f);
  for (const char *op : {"math.erf %x", "math.tanh %x"}) {
    std::vector<float> result = evaluate(op, x);
    EXPECT_EQ(std::vector(result.begin(), result.begin() + 3), std::vector<float>(3, 1)) << op;
    EXPECT_EQ(std::ranges::max(result), 1) << op;
  }
}

TEST(Exactness, WholePowersAndRootsAreExact) {
  std::vector<float> bases, exponents, powers, roots, cubes, twos, logarithms;
  for (int base = -200; base <= 200; ++base) {
    roots.push_back(base);
    cubes.push_back(base * base * base);
    for (int exponent = 0; exponent < 24 && std::abs(std::pow(base, exponent)) < 1e7; ++exponent) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(std::pow(base, exponent));
    }
  }
  for (int exponent = -149; exponent <= 127; ++exponent) {
    logarithms.push_back(exponent);
    twos.push_back(std::ldexp(1.0f, exponent));
  }
  EXPECT_EQ(evaluate("math.powf %x, %y", bases, exponents), powers);
  EXPECT_EQ(evaluate("math.cbrt %x", cubes), roots);
  EXPECT_EQ(evaluate("math.exp2 %x", logarithms), twos);
  EXPECT_EQ(evaluate("math.log2 %x", twos), logarithms);
}

TEST(Exactness, ConstantSquaresAndCubesAreProducts) {
  std::vector<float> x = makeArguments<float>(0).x;
  for (int exponent : {2, 3}) {
    std::string body = fmt::format("%c = arith.constant {}.0 : f32\n"
                                   "%e = vector.broadcast %c : f32 to !T\n"
                                   "%r = math.powf %x, %e : !T",
                                   exponent);
    std::vector<float> result = TestKernel(body, "f32", "f32", 8).run<float>(x, {});
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_EQ(ulpError(result[i], exponent == 2 ? x[i] * x[i] : x[i] * x[i] * x[i]), 0) << x[i];
  }
}

} // namespace
} // namespace tensmith
