// Integer arithmetic, for processors that lack an instruction. None of it may need itself.
#pragma once

#include <stdint.h> // NOLINT(modernize-deprecated-headers): built without a C++ library.

namespace tensmith::routines {

template <typename Word>
inline constexpr int kBitsOf = 8 * sizeof(Word);

template <typename Word>
int leadingZeros(Word x) {
  int count = 0;
  for (int step = kBitsOf<Word> / 2; step > 0; step /= 2)
    if (x >> (kBitsOf<Word> - step) == 0) {
      count += step;
      x <<= step;
    }
  return count + (x == 0);
}

template <typename Word>
Word product(Word a, Word b) {
  Word sum = 0;
  for (; b != 0; b >>= 1, a <<= 1)
    sum += a & (0 - (b & 1));
  return sum;
}

template <typename Word>
struct Division {
  Word quotient, remainder;
};

template <typename Word>
Division<Word> divide(Word a, Word b) {
  if (b == 0 || a < b)
    return {0, a};
  int steps = leadingZeros(b) - leadingZeros(a);
  Word quotient = 0;
  for (b <<= steps; steps >= 0; --steps, b >>= 1) {
    quotient = quotient << 1 | (a >= b);
    a -= a >= b ? b : 0;
  }
  return {quotient, a};
}

template <typename Word>
bool isNegative(Word x) {
  return x >> (kBitsOf<Word> - 1);
}

template <typename Word>
Word negatedIf(bool condition, Word x) {
  return condition ? 0 - x : x;
}

/// Of two's complements, toward zero.
template <typename Word>
Division<Word> divideSigned(Word a, Word b) {
  auto [quotient, remainder] = divide(negatedIf(isNegative(a), a), negatedIf(isNegative(b), b));
  return {negatedIf(isNegative(Word(a ^ b)), quotient), negatedIf(isNegative(a), remainder)};
}

inline uint64_t joinHalves(uint32_t high, uint32_t low) { return uint64_t(high) << 32 | low; }

inline uint64_t shiftLeft(uint64_t x, int n) {
  auto high = uint32_t(x >> 32), low = uint32_t(x);
  return n >= 32 ? joinHalves(low << (n - 32), 0)
                 : joinHalves(high << n | low >> 1 >> (31 - n), low << n);
}

inline uint64_t shiftRight(uint64_t x, int n) {
  auto high = uint32_t(x >> 32), low = uint32_t(x);
  return n >= 32 ? high >> (n - 32) : joinHalves(high >> n, low >> n | high << 1 << (31 - n));
}

inline uint64_t shiftRightSigned(uint64_t x, int n) {
  uint64_t sign = isNegative(x) ? ~uint64_t{0} : 0;
  return shiftRight(x ^ sign, n) ^ sign;
}

} // namespace tensmith::routines
