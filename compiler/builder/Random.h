// Random numbers as functions of a key and a counter, inside a callback.
#pragma once

#include "compiler/builder/Scalar.h"

#include <array>

namespace tensmith {

/// Four U32 words.
using RandomWords = std::array<Scalar, 4>;

/// Philox 4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". The operands
/// are U64.
RandomWords philox(Scalar key, Scalar counterLow, Scalar counterHigh);

// Between a U64 and its two U32 words.

Scalar lowWord(Scalar wide);
Scalar highWord(Scalar wide);
Scalar joinWords(Scalar low, Scalar high);

/// An F64 in [0, 1).
Scalar randomFraction(const RandomWords &words);
/// A float or an integer in [least, limit).
Scalar randomUniform(const RandomWords &words, Scalar least, Scalar limit);
/// An F64 from the standard normal distribution.
Scalar randomNormal(const RandomWords &words);

} // namespace tensmith
