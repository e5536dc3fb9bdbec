#include "compiler/builder/Packing.h"

#include "compiler/builder/Reductions.h"

#include <fmt/format.h>

#include <bit>
#include <numeric>

namespace tensmith {
namespace {

using enum ElementType;

int bitsOf(ElementType type) { return 8 * static_cast<int>(storageBytes(type)); }

/// Of the number that holds a group.
int widthOf(Builder &builder, const DigitGroups &groups) {
  int64_t limit = 1;
  for (int64_t n = 0; n < groups.count; ++n)
    if (groups.radix < 2 || groups.radix > 256 ||
        __builtin_mul_overflow(limit, groups.radix, &limit))
      builder.fail(
          fmt::format("cannot store groups of {} codes in radix {}", groups.count, groups.radix));
  return std::bit_width<uint64_t>(limit - 1);
}

Scalar placeValue(Builder &builder, const DigitGroups &groups, const Index &digit) {
  return convert(pow(groups.radix, builder.valueOf(digit)), U64);
}

} // namespace

Tensor regroupBits(Tensor x, size_t axis, int fromBits, int toBits, const Dim &count,
                   ElementType type) {
  Builder &builder = x.builder();
  int unit = std::gcd(fromBits, toBits);
  int mostPieces = (fromBits - unit + toBits - 1) / fromBits + 1;
  return builder.map(replaceAt(x.shape(), axis, count), [&](Indices i) {
    Index start = i[axis] * (toBits / unit), first = floorDiv(start, fromBits / unit);
    Scalar offset = convert(builder.valueOf(mod(start, fromBits / unit) * unit), type);
    Scalar code = convert(x.at(replaceAt(i, axis, first)), type) >> offset;
    for (int n = 1; n < mostPieces; ++n) {
      Scalar piece = x.atIf(replaceAt(i, axis, first + n), {x.dim(axis) - 1 - first - n});
      code = code | (convert(piece, type) << (n * fromBits - offset));
    }
    return toBits < bitsOf(type) ? code & ((uint64_t{1} << toBits) - 1) : code;
  });
}

Tensor packDigits(Tensor codes, size_t axis, const DigitGroups &groups, ElementType word) {
  Builder &builder = codes.builder();
  requireType(codes, U8, "the codes");
  int width = widthOf(builder, groups);
  Dim groupCount = ceilDiv(codes.dim(axis), groups.count);
  Tensor numbers = reduce(builder, replaceAt(codes.shape(), axis, groupCount), {groups.count}, U64,
                          Reduction::Sum, [&](Indices i, Indices k) {
                            Index j = i[axis] * groups.count + k[0];
                            Scalar code =
                                codes.atIf(replaceAt(i, axis, j), {codes.dim(axis) - 1 - j});
                            return convert(code, U64) * placeValue(builder, groups, k[0]);
                          });
  Dim wordCount = ceilDiv(groupCount * width, bitsOf(word));
  return convert(regroupBits(numbers, axis, width, bitsOf(word), wordCount, U64), word);
}

Tensor unpackDigits(Tensor words, size_t axis, const DigitGroups &groups, const Dim &length) {
  Builder &builder = words.builder();
  int width = widthOf(builder, groups), wordBits = bitsOf(words.type());
  Dim groupCount = ceilDiv(length, groups.count), needed = ceilDiv(groupCount * width, wordBits);
  builder.requireEqual(words.dim(axis), needed, "{} codes take {} words, got {}",
                       {length, needed, words.dim(axis)});
  Tensor numbers =
      regroupBits(words, axis, wordBits, width, groupCount, width <= wordBits ? words.type() : U64);
  if (groups.count == 1)
    return convert(numbers, U8);
  return builder.map(replaceAt(words.shape(), axis, length), [&](Indices i) {
    Scalar number = convert(numbers.at(replaceAt(i, axis, floorDiv(i[axis], groups.count))), U64);
    return convert(number / placeValue(builder, groups, mod(i[axis], groups.count)) % groups.radix,
                   U8);
  });
}

} // namespace tensmith
