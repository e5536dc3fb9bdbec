// Compares conversions and arithmetic on f16 and bf16 with LLVM's software floats.
#include "compiler/codegen/math/TestKernel.h"

#include "llvm/ADT/APFloat.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

using llvm::APFloat;

namespace tensmith {
namespace {

using Bits = std::vector<uint16_t>;

Bits everyValue() {
  Bits values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Bits shuffled(Bits values) {
  std::ranges::shuffle(values, std::mt19937());
  return values;
}

class HalfPrecision : public testing::TestWithParam<std::tuple<std::string, unsigned>> {
protected:
  std::string type = std::get<0>(GetParam());
  unsigned lanes = std::get<1>(GetParam());
  const llvm::fltSemantics &semantics = type == "f16" ? APFloat::IEEEhalf() : APFloat::BFloat();

  double decode(uint16_t bits) const {
    return APFloat(semantics, llvm::APInt(16, bits)).convertToDouble();
  }

  double round(double x) const {
    APFloat value(x);
    bool isInexact;
    value.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
    return value.convertToDouble();
  }

  static bool same(double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  }

  template <typename Out, typename In>
  std::vector<Out> cast(const char *op, const std::string &from, const std::string &to,
                        const std::vector<In> &x) const {
    return TestKernel(fmt::format("%r = {} %x : !T to !R", op), from, to, lanes).run<Out>(x, {});
  }

  template <typename T>
  void checkFloatConversions(const std::string &wide) const {
    std::vector<T> widened = cast<T>("arith.extf", type, wide, everyValue());
    using Limits = std::numeric_limits<T>;
    std::vector<T> x = {Limits::max(), Limits::denorm_min(), 65520, 0x1.ffp127};
    x.insert(x.end(), {T(std::bit_cast<float>(0x7f800001)), T(std::bit_cast<float>(-1))});
    for (uint16_t bits : everyValue()) {
      ASSERT_TRUE(same(widened[bits], decode(bits))) << bits;
      T tie = (decode(bits) + decode(bits + 1)) / 2;
      x.insert(x.end(),
               {widened[bits], tie, std::nextafter(tie, T(0)), std::nextafter(tie, 2 * tie)});
    }
    Bits narrowed = cast<uint16_t>("arith.truncf", wide, type, x);
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_TRUE(same(decode(narrowed[i]), round(x[i]))) << fmt::format("{:a}", x[i]);
  }

  template <typename T>
  void checkIntegerConversions() const {
    constexpr bool isSigned = std::is_signed_v<T>;
    constexpr unsigned width = 8 * sizeof(T);
    std::string integer = fmt::format("i{}", width);
    std::vector<T> n; // Ties, and their neighbours, at every scale.
    for (unsigned shift = 0; shift < width; ++shift)
      for (uint64_t digits : {0, 1, 255, 256, 257, 259, 511, 2047, 2049, 2051, 4095})
        for (int step : {-1, 0, 1})
          n.insert(n.end(), {T((digits << shift) + step), T(step - (digits << shift))});
    Bits floats = cast<uint16_t>(isSigned ? "arith.sitofp" : "arith.uitofp", integer, type, n);
    auto back = cast<T>(isSigned ? "arith.fptosi" : "arith.fptoui", type, integer, floats);
    for (size_t i = 0; i < n.size(); ++i) {
      APFloat expected(semantics);
      expected.convertFromAPInt(llvm::APInt(width, n[i], isSigned), isSigned,
                                APFloat::rmNearestTiesToEven);
      double value = expected.convertToDouble();
      ASSERT_EQ(decode(floats[i]), value) << +n[i];
      if (value >= std::numeric_limits<T>::min() && value < double(std::numeric_limits<T>::max()))
        ASSERT_EQ(back[i], T(value));
    }
  }

  /// The result must be `reference` rounded, give or take a relative `slack` before the rounding.
  void check(const std::string &body, double (*reference)(double, double), double slack = 0) const {
    Bits x = everyValue(), y = shuffled(x);
    Bits result = TestKernel(body, type, type, lanes).run<uint16_t>(x, y);
    for (size_t i = 0; i < x.size(); ++i) {
      double exact = reference(decode(x[i]), decode(y[i])), actual = decode(result[i]);
      ASSERT_TRUE(same(actual, round(exact * (1 - slack))) ||
                  same(actual, round(exact * (1 + slack))))
          << body << " of " << decode(x[i]) << ", " << decode(y[i]) << " gives " << actual;
    }
  }
};

TEST_P(HalfPrecision, ConvertsFloats) {
  checkFloatConversions<float>("f32");
  checkFloatConversions<double>("f64");
}

TEST_P(HalfPrecision, ConvertsIntegers) {
  checkIntegerConversions<int8_t>();
  checkIntegerConversions<uint16_t>();
  checkIntegerConversions<int32_t>();
  checkIntegerConversions<uint32_t>();
  checkIntegerConversions<int64_t>();
  checkIntegerConversions<uint64_t>();
}

TEST_P(HalfPrecision, RoundsArithmeticCorrectly) {
  check("%r = arith.addf %x, %y : !T", [](double x, double y) { return x + y; });
  check("%r = arith.mulf %x, %y : !T", [](double x, double y) { return x * y; });
  check("%r = arith.divf %x, %y : !T", [](double x, double y) { return x / y; });
  check("%r = arith.remf %x, %y : !T", [](double x, double y) { return std::fmod(x, y); });
  check("%r = arith.negf %x : !T", [](double x, double) { return -x; });
  check("%r = arith.maximumf %x, %y : !T",
        [](double x, double y) { return std::isnan(y) || y > x ? y : x; });
  check("%r = arith.maxnumf %x, %y : !T",
        [](double x, double y) { return std::isnan(x) || y > x ? y : x; });
  check("%r = math.floor %x : !T", [](double x, double) { return std::floor(x); });
  check("%r = math.sqrt %x : !T", [](double x, double) { return std::sqrt(x); });
  check("%c = arith.cmpf olt, %x, %y : !T\n%r = arith.select %c, %x, %y : !B, !T",
        [](double x, double y) { return x < y ? x : y; });
}

TEST_P(HalfPrecision, RoundsFunctionsOnce) {
  constexpr double kSlack = 0x1p-21;
  check("%r = math.fma %x, %y, %x : !T", [](double x, double y) { return x * y + x; }, kSlack);
  check("%r = math.tanh %x : !T", [](double x, double) { return std::tanh(x); }, kSlack);
  check("%r = math.powf %x, %y : !T", [](double x, double y) { return std::pow(x, y); }, kSlack);
}

TEST_P(HalfPrecision, CarriesValuesAndConstantsThroughLoops) {
  check(fmt::format(R"(%factor = arith.constant {} : !T
                       %zero = arith.constant 0 : i32
                       %one = arith.constant 1 : i32
                       %count = arith.constant 301 : i32
                       %r = scf.for %i = %zero to %count step %one iter_args(%a = %x) -> !T : i32 {{
                         %b = arith.mulf %a, %factor : !T
                         scf.yield %b : !T
                       }})",
                    lanes == 1 ? "-1.0" : "dense<-1.0>"),
        [](double x, double) { return -x; });
}

INSTANTIATE_TEST_SUITE_P(Math, HalfPrecision,
                         testing::Combine(testing::Values("f16", "bf16"), testing::Values(1, 8)));

} // namespace
} // namespace tensmith
