// IEEE 754 arithmetic in integers, rounded to nearest even, for processors that lack it.
#pragma once

#include "compiler/target/cpu/routines/Integers.h"

namespace tensmith::routines {

/// `significand * 2^exponent`. Its lowest bit may stand for any bits that were dropped below it.
template <typename Word>
struct Scaled {
  bool isNegative;
  int exponent;
  Word significand;
};

/// Keeps, in the lowest bit, whether any ones were shifted out.
template <typename Word>
Word shiftSticky(Word x, int n) {
  return n >= kBitsOf<Word> ? x != 0 : x >> n | ((x >> n << n) != x);
}

enum class Rounding : uint8_t { Down, Up, TowardZero, NearestEven };

/// `Word` holds the bits of one, and leaves room for the guard bits of its significand.
template <typename Word, int kExponentBits, int kFractionBits>
struct Float {
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr Word kHiddenBit = Word{1} << kFractionBits, kSign = kHiddenBit << kExponentBits,
                        kInfinity = kSign - kHiddenBit, kNaN = kInfinity | kHiddenBit >> 1;

  Word magnitude() const { return bits & ~kSign; }
  bool hasSign() const { return bits & kSign; }
  bool isZero() const { return magnitude() == 0; }
  bool isFinite() const { return magnitude() < kInfinity; }
  bool isNaN() const { return magnitude() > kInfinity; }
  static Float withSign(bool isNegative, Word magnitude) {
    return {magnitude | (isNegative ? kSign : 0)};
  }

  /// Of a finite number. Unless it is zero, the significand's highest one is the hidden bit.
  Scaled<Word> unpack() const {
    Word fraction = bits & (kHiddenBit - 1);
    if (auto biased = int(magnitude() >> kFractionBits); biased > 0)
      return {hasSign(), biased - kBias - kFractionBits, fraction | kHiddenBit};
    int shift = leadingZeros(fraction) - (kBitsOf<Word> - 1 - kFractionBits);
    return {hasSign(), 1 - kBias - kFractionBits - shift, Word(fraction << shift)};
  }

  template <typename Wide>
  static Float round(Scaled<Wide> x) {
    static_assert(sizeof(Wide) >= sizeof(Word));
    if (x.significand == 0)
      return withSign(x.isNegative, 0);
    int zeros = leadingZeros(x.significand);
    int biased = x.exponent - zeros + kBitsOf<Wide> - 1 + kBias;
    if (biased > 2 * kBias)
      return withSign(x.isNegative, kInfinity);
    // Two bits stay below the last place: a half, and whether there is more.
    int dropped = kBitsOf<Wide> - 1 - kFractionBits - 2 + (biased < 1 ? 1 - biased : 0);
    auto kept = Word(shiftSticky(Wide(x.significand << zeros), dropped));
    kept = (kept + 1 + (kept >> 2 & 1)) >> 2;
    // The hidden bit adds one to the exponent, and so does a carry.
    return withSign(x.isNegative, (Word(biased < 1 ? 0 : biased - 1) << kFractionBits) + kept);
  }

  template <typename Other>
  Other convert() const {
    if (!isFinite())
      return Other::withSign(hasSign(), isNaN() ? Other::kNaN : Other::kInfinity);
    Scaled<Word> x = unpack();
    return Other::round(
        Scaled<decltype(bits + Other::kSign)>{x.isNegative, x.exponent, x.significand});
  }

  template <typename Integer>
  static Float fromInteger(Integer x, bool isSigned) {
    bool isBelowZero = isSigned && isNegative(x);
    return round(Scaled<decltype(x + kSign)>{isBelowZero, 0, negatedIf(isBelowZero, x)});
  }

  /// Toward zero. As in LLVM, a number that does not fit gives any result.
  template <typename Integer>
  Integer toInteger() const {
    Scaled<Word> x = unpack();
    if (x.exponent < -kFractionBits || x.exponent >= kBitsOf<Integer>)
      return 0;
    return negatedIf(x.isNegative, x.exponent < 0 ? Integer(x.significand >> -x.exponent)
                                                  : Integer(x.significand) << x.exponent);
  }

  Float operator-() const { return {bits ^ kSign}; }

  friend Float operator+(Float a, Float b) {
    if (a.magnitude() < b.magnitude())
      return b + a;
    if (!a.isFinite())
      return a.isNaN() || a.bits == (-b).bits ? Float{kNaN} : a;
    if (b.isZero())
      return a.isZero() ? Float{a.bits & b.bits} : a;
    constexpr int kGuardBits = 4;
    Scaled<Word> x = a.unpack(), y = b.unpack();
    Word aligned = shiftSticky(Word(y.significand << kGuardBits), x.exponent - y.exponent);
    Word sum = (x.significand << kGuardBits) + negatedIf(x.isNegative != y.isNegative, aligned);
    return round(Scaled<Word>{x.isNegative && sum != 0, x.exponent - kGuardBits, sum});
  }

  friend Float operator-(Float a, Float b) { return a + -b; }

  friend Float operator*(Float a, Float b) {
    bool isNegative = a.hasSign() != b.hasSign();
    if (!a.isFinite() || !b.isFinite())
      return withSign(isNegative,
                      a.isNaN() || b.isNaN() || a.isZero() || b.isZero() ? kNaN : kInfinity);
    Scaled<Word> x = a.unpack(), y = b.unpack();
    // The upper word of the product, from halves, with both significands moved to the top.
    constexpr int kHalf = kBitsOf<Word> / 2, kRoom = kBitsOf<Word> - 1 - kFractionBits;
    constexpr Word kLow = (Word{1} << kHalf) - 1;
    Word p = x.significand << kRoom, q = y.significand << kRoom, low = (p & kLow) * (q & kLow);
    Word middle = (p >> kHalf) * (q & kLow) + (low >> kHalf);
    Word other = (p & kLow) * (q >> kHalf) + (middle & kLow);
    Word high = (p >> kHalf) * (q >> kHalf) + (middle >> kHalf) + (other >> kHalf);
    return round(Scaled<Word>{isNegative, x.exponent + y.exponent + kBitsOf<Word> - 2 * kRoom,
                              high | (((low | other) & kLow) != 0)});
  }

  friend Float operator/(Float a, Float b) {
    bool isNegative = a.hasSign() != b.hasSign();
    if (a.isNaN() || b.isNaN() || (a.magnitude() == b.magnitude() && (a.isZero() || !a.isFinite())))
      return {kNaN};
    if (!a.isFinite() || !b.isFinite() || b.isZero())
      return withSign(isNegative, b.isFinite() ? kInfinity : 0);
    constexpr int kSteps = kFractionBits + 4;
    Scaled<Word> x = a.unpack(), y = b.unpack();
    Word quotient = 0, rest = x.significand;
    for (int step = 0; step < kSteps; ++step, rest <<= 1) {
      quotient = quotient << 1 | (rest >= y.significand);
      rest -= rest >= y.significand ? y.significand : 0;
    }
    return round(
        Scaled<Word>{isNegative, x.exponent - y.exponent - kSteps + 1, quotient | (rest != 0)});
  }

  Float squareRoot() const {
    if (isZero() || bits == kInfinity)
      return *this;
    if (hasSign() || isNaN())
      return {kNaN};
    constexpr int kSteps = kFractionBits + 4;
    Scaled<Word> x = unpack();
    // The number is in [1, 4) times an even power of two. Each step brings down two of its bits.
    int power = x.exponent + kFractionBits;
    Word digits = x.significand << (kBitsOf<Word> - 2 - kFractionBits + (power & 1));
    Word root = 0, rest = 0;
    for (int step = 0; step < kSteps; ++step, digits <<= 2) {
      rest = rest << 2 | digits >> (kBitsOf<Word> - 2);
      Word trial = root << 2 | 1;
      root = root << 1 | (rest >= trial);
      rest -= rest >= trial ? trial : 0;
    }
    return round(Scaled<Word>{false, (power >> 1) - kSteps + 1, root | (rest != 0)});
  }

  Float toWhole(Rounding mode) const {
    Scaled<Word> x = unpack();
    if (!isFinite() || x.exponent >= 0)
      return *this;
    Word quarters = shiftSticky(Word(x.significand << 2), -x.exponent);
    if (mode == Rounding::NearestEven)
      quarters += 1 + (quarters >> 2 & 1);
    else if (mode == (x.isNegative ? Rounding::Down : Rounding::Up))
      quarters += 3;
    return round(Scaled<Word>{x.isNegative, 0, quarters >> 2});
  }

  /// -1, 0 or 1, and `unordered` if either is NaN.
  friend int compare(Float a, Float b, int unordered) {
    if (a.isNaN() || b.isNaN())
      return unordered;
    if (a.bits == b.bits || (a.isZero() && b.isZero()))
      return 0;
    return a.isBelow(b) ? -1 : 1;
  }

  /// Of numbers, with -0 below 0.
  bool isBelow(Float other) const {
    return hasSign() || other.hasSign() ? bits > other.bits : bits < other.bits;
  }

  friend Float extreme(Float a, Float b, bool isLargest, bool keepsNaN) {
    if (a.isNaN() || b.isNaN())
      return a.isNaN() == keepsNaN ? a : b;
    return a.isBelow(b) == isLargest ? b : a;
  }

  Word bits;
};

using Half = Float<uint32_t, 5, 10>;
using Single = Float<uint32_t, 8, 23>;
using Double = Float<uint64_t, 11, 52>;

} // namespace tensmith::routines
