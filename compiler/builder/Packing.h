// Unsigned codes that are stored side by side in words, least significant bit first.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// Reads each run along `axis` as a stream of codes of `fromBits`, and cuts it into `count` codes
/// of `toBits`, with zeros past its end. `x` is unsigned, and so is `type`, which holds either
/// width.
Tensor regroupBits(Tensor x, size_t axis, int fromBits, int toBits, const Dim &count,
                   ElementType type);

/// Codes below `radix` that are stored `count` at a time, as the digits of one number.
struct DigitGroups {
  int64_t radix, count;
};

/// From U8 codes to words of an unsigned type. Each run along `axis` starts a new word.
Tensor packDigits(Tensor codes, size_t axis, const DigitGroups &groups, ElementType word);
/// The inverse, for runs of `length` codes.
Tensor unpackDigits(Tensor words, size_t axis, const DigitGroups &groups, const Dim &length);

} // namespace tensmith
