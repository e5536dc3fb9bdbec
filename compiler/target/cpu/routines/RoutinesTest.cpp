// Against this machine's own instructions.
#include "compiler/target/cpu/routines/Float.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

namespace tensmith::routines {
namespace {

constexpr int kTrials = 200'000;

/// Runs of zeros and of ones make the zeros, infinities, subnormals and ties that chance would not.
template <typename Word>
Word hardBits(std::mt19937_64 &random) {
  auto bits = Word(random());
  for (int runs = int(random() % 4); runs > 0; --runs) {
    Word run = ~Word{0} >> (random() % kBitsOf<Word>) << (random() % kBitsOf<Word>);
    bits = random() % 2 ? bits | run : bits & ~run;
  }
  return bits;
}

template <typename Real, typename Soft>
void checkArithmetic() {
  using Word = decltype(Soft::bits);
  std::mt19937_64 random(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    // Half of the pairs are close, so that their sums cancel.
    Soft a{hardBits<Word>(random)}, b{hardBits<Word>(random)};
    if (trial % 2)
      b.bits = (a.bits ^ (b.bits >> 7)) ^ (b.bits & Soft::kSign);
    auto x = std::bit_cast<Real>(a.bits), y = std::bit_cast<Real>(b.bits);
    auto same = [](Soft got, Real wanted) {
      return std::isnan(wanted) ? got.isNaN() : got.bits == std::bit_cast<Word>(wanted);
    };
    auto wide = hardBits<uint64_t>(random);
    std::array results = {
        same(a + b, x + y),
        same(a - b, x - y),
        same(a * b, x * y),
        same(a / b, x / y),
        same(a.squareRoot(), std::sqrt(x)),
        same(a.toWhole(Rounding::Down), std::floor(x)),
        same(a.toWhole(Rounding::Up), std::ceil(x)),
        same(a.toWhole(Rounding::TowardZero), std::trunc(x)),
        same(a.toWhole(Rounding::NearestEven), std::nearbyint(x)),
        compare(a, b, 2) == (std::isunordered(x, y) ? 2 : (x > y) - (x < y)),
        same(extreme(a, b, true, true), ::fmaximum(x, y)),
        same(extreme(a, b, false, false), ::fminimum_num(x, y)),
        same(Soft::fromInteger(wide, false), Real(wide)),
        same(Soft::fromInteger(wide, true), Real(int64_t(wide))),
        same(Soft::fromInteger(uint32_t(wide), true), Real(int32_t(wide))),
        !(std::abs(x) < 0x1p63) || int64_t(a.template toInteger<uint64_t>()) == int64_t(x),
        !(x > -1 && x < 0x1p32) || a.template toInteger<uint32_t>() == uint32_t(x),
    };
    for (size_t n = 0; n < results.size(); ++n)
      ASSERT_TRUE(results[n]) << "operation " << n << std::hex << " of " << a.bits << ", "
                              << b.bits;
  }
}

TEST(Routines, SinglesAreExact) { checkArithmetic<float, Single>(); }
TEST(Routines, DoublesAreExact) { checkArithmetic<double, Double>(); }

TEST(Routines, ConversionsAreExact) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < kTrials; ++trial) {
    Single single{hardBits<uint32_t>(random)};
    Double wide{hardBits<uint64_t>(random)};
    Half half{uint16_t(trial)};
    if (single.isNaN() || wide.isNaN() || half.isNaN())
      continue;
    auto x = std::bit_cast<float>(single.bits);
    ASSERT_EQ(single.convert<Double>().bits, std::bit_cast<uint64_t>(double(x)));
    ASSERT_EQ(single.convert<Half>().bits, std::bit_cast<uint16_t>(_Float16(x)));
    ASSERT_EQ(wide.convert<Single>().bits,
              std::bit_cast<uint32_t>(float(std::bit_cast<double>(wide.bits))));
    ASSERT_EQ(half.convert<Single>().bits,
              std::bit_cast<uint32_t>(float(std::bit_cast<_Float16>(uint16_t(trial)))));
  }
  EXPECT_TRUE(Single{Single::kInfinity + 1}.convert<Half>().isNaN());
}

TEST(Routines, IntegersAreExact) {
  std::mt19937_64 random(3);
  for (int trial = 0; trial < kTrials; ++trial) {
    auto a = hardBits<uint64_t>(random), b = hardBits<uint64_t>(random);
    int n = trial % 64;
    ASSERT_EQ(product(a, b), a * b);
    ASSERT_EQ(leadingZeros(a), std::countl_zero(a));
    ASSERT_EQ(shiftLeft(a, n), a << n);
    ASSERT_EQ(shiftRight(a, n), a >> n);
    ASSERT_EQ(int64_t(shiftRightSigned(a, n)), int64_t(a) >> n);
    if (b == 0 || int64_t(b) == -1)
      continue;
    ASSERT_EQ(divide(a, b).quotient, a / b);
    ASSERT_EQ(divide(a, b).remainder, a % b);
    ASSERT_EQ(int64_t(divideSigned(a, b).quotient), int64_t(a) / int64_t(b));
    ASSERT_EQ(int64_t(divideSigned(a, b).remainder), int64_t(a) % int64_t(b));
  }
}

} // namespace
} // namespace tensmith::routines
