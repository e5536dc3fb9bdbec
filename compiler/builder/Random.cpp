#include "compiler/builder/Random.h"

#include <numbers>

namespace tensmith {
namespace {

using enum ElementType;

/// From 53 of the bits.
Scalar fractionOf(Scalar low, Scalar high) {
  return convert(convert(joinWords(low, high) >> 11, I64), F64) * 0x1p-53;
}

} // namespace

Scalar lowWord(Scalar wide) { return convert(wide, U32); }
Scalar highWord(Scalar wide) { return convert(wide >> 32, U32); }
Scalar joinWords(Scalar low, Scalar high) { return convert(low, U64) | (convert(high, U64) << 32); }

RandomWords philox(Scalar key, Scalar counterLow, Scalar counterHigh) {
  constexpr int64_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57},
                    kKeySteps[] = {0x9E3779B9, 0xBB67AE85};
  RandomWords words = {lowWord(counterLow), highWord(counterLow), lowWord(counterHigh),
                       highWord(counterHigh)};
  for (int round = 0; round < 10; ++round) {
    Scalar a = convert(words[0], U64) * kMultipliers[0],
           b = convert(words[2], U64) * kMultipliers[1];
    words = {highWord(b) ^ words[1] ^ (lowWord(key) + round * kKeySteps[0]), lowWord(b),
             highWord(a) ^ words[3] ^ (highWord(key) + round * kKeySteps[1]), lowWord(a)};
  }
  return words;
}

Scalar randomFraction(const RandomWords &words) { return fractionOf(words[0], words[1]); }

Scalar randomUniform(const RandomWords &words, Scalar least, Scalar limit) {
  ElementType type = least.type();
  if (!isFloat(type)) {
    Scalar range = maximum(convert(limit, U64) - convert(least, U64), 1);
    return least + convert(joinWords(words[0], words[1]) % range, type);
  }
  Scalar from = convert(least, F64);
  Scalar x = convert(from + randomFraction(words) * (convert(limit, F64) - from), type);
  // Rounding must not reach the limit.
  return select(x < limit, x, least);
}

// Box and Muller's transform.
Scalar randomNormal(const RandomWords &words) {
  return sqrt(-2 * log1p(-randomFraction(words))) *
         cos(2 * std::numbers::pi * fractionOf(words[2], words[3]));
}

} // namespace tensmith
