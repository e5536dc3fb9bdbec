#include "compiler/builder/BlockFormats.h"

#include "compiler/builder/Elements.h"
#include "compiler/builder/SmallFloats.h"
#include "compiler/builder/Views.h"

#include "llvm/ADT/APFloat.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensmith {
namespace {

using enum ElementType;

/// The fields of one block, by their offsets in bytes. Integers are I32.
struct Block {
  Scalar byte(const Index &offset) const { return convert(bytes.at(join(which, {offset})), I32); }
  Scalar signedByte(const Index &offset) const { return convert(convert(byte(offset), I8), I32); }
  Scalar word(int offset) const { return byte(offset) | (byte(offset + 1) << 8); }
  Scalar half(int offset) const { return convert(bitcast(convert(word(offset), U16), F16), F32); }
  Scalar single(int offset) const { return bitcast(word(offset) | (word(offset + 2) << 16), F32); }
  Scalar number(const Index &value) const { return convert(bytes.builder().valueOf(value), I32); }

  /// Code `n` of `bits`. Codes fill the low bits of `run` bytes, then their next bits, and so on,
  /// before they go on to the next `run` bytes.
  Scalar code(const Index &offset, int bits, int run, const Index &n) const {
    int perByte = 8 / bits;
    Scalar holder = byte(offset + floorDiv(n, run * perByte) * run + mod(n, run));
    return (holder >> number(mod(floorDiv(n, run), perByte) * bits)) & ((1 << bits) - 1);
  }

  Tensor bytes;
  Exprs which;
};

Scalar real(Scalar integer) { return convert(integer, F32); }

Scalar fiveBits(const Block &b, int offset, const Index &j) {
  return b.code(offset + 4, 4, 16, j) | (b.code(offset, 1, 1, j) << 4);
}

Scalar unevenLevel(Scalar code) {
  static constexpr float kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
  return lookUp(code.builder(), std::span<const float>(kLevels), code.builder().indexFrom(code));
}

Scalar fourBitFloat(Scalar code) { return decodeSmallFloat(llvm::APFloat::Float4E2M1FN(), code); }

Scalar q2K(const Block &b, const Index &j) {
  Scalar scales = b.byte(floorDiv(j, 16));
  return b.half(80) * real(scales & 15) * real(b.code(16, 2, 32, j)) -
         b.half(82) * real(scales >> 4);
}

Scalar q3K(const Block &b, const Index &j) {
  Index group = floorDiv(j, 16);
  Scalar scale = (b.code(96, 4, 8, group) | (b.code(104, 2, 4, group) << 4)) - 32;
  return b.half(108) * real(scale) * real((b.code(32, 2, 32, j) | (b.code(0, 1, 32, j) << 2)) - 4);
}

/// Q4_K and Q5_K have a scale and a minimum of 6 bits for each 32 codes. Those of the first four
/// groups have a byte each, whose top bits complete the nibbles of the last four.
Scalar scaledByGroup(const Block &b, const Index &j, Scalar code) {
  Index group = floorDiv(j, 32), column = mod(group, 4);
  auto field = [&](int row) {
    Scalar own = b.byte(4 + 4 * row + column), nibble = (b.byte(12 + column) >> (4 * row)) & 15;
    return real(select(b.bytes.builder().holds({3 - group}), own & 63, nibble | ((own >> 6) << 4)));
  };
  return b.half(0) * field(0) * real(code) - b.half(2) * field(1);
}

Scalar q6K(const Block &b, const Index &j) {
  Scalar code = b.code(0, 4, 64, j) | (b.code(128, 2, 32, j) << 4);
  return b.half(208) * real(b.signedByte(192 + floorDiv(j, 16))) * real(code - 32);
}

Scalar iq4Xs(const Block &b, const Index &j) {
  Index group = floorDiv(j, 32);
  Scalar scale = (b.code(4, 4, 1, group) | (b.code(2, 2, 1, group) << 4)) - 32;
  return b.half(0) * real(scale) * unevenLevel(b.code(8, 4, 16, j));
}

/// A byte is a fraction in base 3. Runs of 32, 16 and 4 bytes give 5, 5 and 4 digits each.
Scalar tq1(const Block &b, const Index &j) {
  Scalar n = b.number(j);
  auto byRun = [&](int first, int second, int third) {
    return select(n < 160, first, select(n < 240, second, constantLike(n, third)));
  };
  Scalar inRun = n - byRun(0, 160, 240), run = byRun(32, 16, 4);
  Scalar fraction = b.byte(n.builder().indexFrom(byRun(0, 32, 48) + inRun % run));
  return b.half(52) * real(((((fraction * pow(3, inRun / run)) & 255) * 3) >> 8) - 1);
}

Scalar mxFp4(const Block &b, const Index &j) {
  // Half of 2^(byte - 127), which is finite for every byte.
  Scalar exponent = b.byte(0);
  Scalar scale = bitcast(select(exponent < 2, 0x200000 << exponent, (exponent - 1) << 23), F32);
  return scale * (2 * fourBitFloat(b.code(1, 4, 16, j)));
}

Scalar nvFp4(const Block &b, const Index &j) {
  Scalar scale = decodeSmallFloat(llvm::APFloat::Float8E4M3FN(), b.byte(floorDiv(j, 16)) & 127);
  return select(isNan(scale), 0, scale) * fourBitFloat(b.code(4, 4, 8, j));
}

struct Format {
  std::string_view name;
  int elements, bytes;
  /// Element `j` of a block.
  Scalar (*decode)(const Block &b, const Index &j);
};

constexpr Format kFormats[] = {
    {"q1_0", 128, 18,
     [](auto &b, auto &j) { return b.half(0) * real(2 * b.code(2, 1, 1, j) - 1); }},
    {"q2_0", 64, 18, [](auto &b, auto &j) { return b.half(0) * real(b.code(2, 2, 1, j) - 1); }},
    {"q4_0", 32, 18, [](auto &b, auto &j) { return b.half(0) * real(b.code(2, 4, 16, j) - 8); }},
    {"q4_1", 32, 20,
     [](auto &b, auto &j) { return b.half(0) * real(b.code(4, 4, 16, j)) + b.half(2); }},
    {"q5_0", 32, 22, [](auto &b, auto &j) { return b.half(0) * real(fiveBits(b, 2, j) - 16); }},
    {"q5_1", 32, 24,
     [](auto &b, auto &j) { return b.half(0) * real(fiveBits(b, 4, j)) + b.half(2); }},
    {"q8_0", 32, 34, [](auto &b, auto &j) { return b.half(0) * real(b.signedByte(2 + j)); }},
    {"q8_1", 32, 36, [](auto &b, auto &j) { return b.half(0) * real(b.signedByte(4 + j)); }},
    {"q2_k", 256, 84, q2K},
    {"q3_k", 256, 110, q3K},
    {"q4_k", 256, 144, [](auto &b, auto &j) { return scaledByGroup(b, j, b.code(16, 4, 32, j)); }},
    {"q5_k", 256, 176,
     [](auto &b, auto &j) {
       return scaledByGroup(b, j, b.code(48, 4, 32, j) | (b.code(16, 1, 32, j) << 4));
     }},
    {"q6_k", 256, 210, q6K},
    {"q8_k", 256, 292, [](auto &b, auto &j) { return b.single(0) * real(b.signedByte(4 + j)); }},
    {"iq4_nl", 32, 18,
     [](auto &b, auto &j) { return b.half(0) * unevenLevel(b.code(2, 4, 16, j)); }},
    {"iq4_xs", 256, 136, iq4Xs},
    {"tq1_0", 256, 54, tq1},
    {"tq2_0", 256, 66, [](auto &b, auto &j) { return b.half(64) * real(b.code(0, 2, 32, j) - 1); }},
    {"mxfp4", 32, 17, mxFp4},
    {"nvfp4", 64, 36, nvFp4},
};

} // namespace

std::vector<std::string_view> blockFormatNames() {
  std::vector<std::string_view> names;
  for (const Format &format : kFormats)
    names.push_back(format.name);
  return names;
}

Tensor dequantizeBlocks(Tensor bytes, std::string_view name, const Shape &shape) {
  Builder &builder = bytes.builder();
  const Format *format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats))
    builder.fail(fmt::format("the format {:?} is not supported; the choices are {}", name,
                             fmt::join(blockFormatNames(), ", ")));
  requireType(bytes, U8, "the blocks");
  if (shape.empty())
    builder.fail("blocks cannot make a scalar");
  builder.require(-mod(shape.back(), format->elements), "a row of {} is not whole blocks of {}",
                  {shape.back(), format->elements});
  size_t last = shape.size() - 1;
  Shape blocks = replaceAt(shape, last, floorDiv(shape.back(), format->elements));
  builder.requireEqual(product(bytes.shape()), product(blocks) * format->bytes,
                       "the blocks take {} bytes, got {}",
                       {product(blocks) * format->bytes, product(bytes.shape())});
  bytes = reshape(bytes, join(blocks, {format->bytes}));
  return builder.map(shape, [&](Indices i) {
    Block block{bytes, replaceAt(i, last, floorDiv(i.back(), format->elements))};
    return format->decode(block, mod(i.back(), format->elements));
  });
}

} // namespace tensmith
