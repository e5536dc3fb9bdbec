// Ops whose weights have a few bits each, and a scale for each block. The weights stay packed: a
// map decodes them by index.
#include "compiler/builder/MatMul.h"
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

#include <bit>

namespace tensmith::onnx::contrib {
namespace {

using enum ElementType;

/// Integers packed along the last axis of `bytes`, lowest bits first.
struct Packed {
  Tensor bytes;
  int64_t bits;

  Scalar at(Indices i) const {
    if (bits == 8)
      return bytes.at(i);
    int64_t perByte = 8 / bits;
    Scalar byte = bytes.at(replaceAt(i, i.size() - 1, floorDiv(i.back(), perByte)));
    Scalar shift = convert(bytes.builder().valueOf(mod(i.back(), perByte) * bits), U8);
    return (byte >> shift) & ((1 << bits) - 1);
  }
};

int64_t bitsOf(Node &node) {
  int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    node.fail("bits must be 2, 4 or 8, got {}", bits);
  return bits;
}

int64_t blockSizeOf(Node &node, std::optional<int64_t> fallback = {}) {
  int64_t size = node.positive("block_size", fallback);
  if (size < 16 || !std::has_single_bit(static_cast<uint64_t>(size)))
    node.fail("block_size must be a power of 2 from 16 up, got {}", size);
  return size;
}

/// Exporters differ in which axes of these inputs they flatten.
Tensor inputShaped(Node &node, size_t input, const Shape &shape, std::string_view role) {
  Tensor given = node.tensor(input);
  Dim count = product(given.shape()), expected = product(shape);
  node.builder.requireEqual(count, expected,
                            fmt::format("{} must have {{}} elements, got {{}}", role),
                            {expected, count});
  return given.shape() == shape ? given : reshape(given, shape);
}

/// Input 0 times (K, N) weights that `decode` gives in the widened type.
Tensor timesDecoded(Node &node, const Builder::Element<Scalar> &decode) {
  Tensor weights = node.builder.map({node.positive("K"), node.positive("N")}, decode);
  return matmul(widen(node.tensor(0)), weights);
}

Values lowerMatMulNBits(Node &node) {
  node.ignore({"accuracy_level"}); // It is the least precision allowed.
  requireOff(node, "weight_prepacked");
  requireFloat(node.tensor(0), "the input");
  requireType(node.tensor(1), U8, "the weights");
  ElementType type = node.value(0).type(), wide = widened(type);
  int64_t bits = bitsOf(node), blockSize = blockSizeOf(node);
  Dim depth = node.positive("K"), columns = node.positive("N"), blocks = ceilDiv(depth, blockSize);
  Packed weights{inputShaped(node, 1, {columns, blocks, blockSize * bits / 8}, "the weights"),
                 bits};
  Tensor scales = inputShaped(node, 2, {columns, blocks}, "the scales");
  Packed zeroPoints;
  if (node.has(3)) {
    zeroPoints.bits = node.value(3).type() == U8 ? bits : 8;
    zeroPoints.bytes =
        inputShaped(node, 3, {columns, ceilDiv(blocks * zeroPoints.bits, 8)}, "the zero points");
  }
  Tensor groups = node.optionalTensor(4);
  if (groups) {
    requireInteger(groups, "g_idx");
    requireRank(groups, 1, "g_idx");
    node.builder.require(groups.dim(0) - depth, "g_idx has fewer than {} elements", {depth});
  }

  Tensor result = timesDecoded(node, [&](Indices i) {
    Index k = i[0], column = i[1], block = floorDiv(k, blockSize);
    Scalar steps = convert(weights.at({column, block, mod(k, blockSize)}), wide);
    if (groups)
      block = min(max(node.builder.indexFrom(convert(groups.at({k}), I64)), 0), blocks - 1);
    Scalar zeroPoint = zeroPoints.bytes ? convert(zeroPoints.at({column, block}), wide)
                                        : constantLike(steps, 1 << (bits - 1));
    return (steps - zeroPoint) * convert(scales.at({column, block}), wide);
  });
  return {convert(plusInput(node, result, 5), type)};
}

/// What the codes of bitsandbytes stand for: a tiny float, and quantiles of a normal distribution.
constexpr float kCodeBooks[2][16] = {
    {0, 0.0625f / 12, 8.0f / 12, 1, 4.0f / 12, 6.0f / 12, 2.0f / 12, 3.0f / 12, -0.0f,
     -0.0625f / 12, -8.0f / 12, -1, -4.0f / 12, -6.0f / 12, -2.0f / 12, -3.0f / 12},
    {-1, -0.6961928009986877f, -0.5250730514526367f, -0.39491748809814453f, -0.28444138169288635f,
     -0.18477343022823334f, -0.09105003625154495f, 0, 0.07958029955625534f, 0.16093020141124725f,
     0.24611230194568634f, 0.33791524171829224f, 0.44070982933044434f, 0.5626170039176941f,
     0.7229568362236023f, 1}};

Values lowerMatMulBnb4(Node &node) {
  node.ignore({"training_mode"});
  requireFloat(node.tensor(0), "the input");
  requireType(node.tensor(1), U8, "the weights");
  int64_t kind = node.integer("quant_type"), blockSize = blockSizeOf(node);
  if (kind != 0 && kind != 1)
    node.fail("quant_type must be 0 (FP4) or 1 (NF4), got {}", kind);
  if (!node.flag("transB", true))
    node.fail("transB=0 is not supported");
  ElementType type = node.value(0).type(), wide = widened(type);
  // Blocks run on from one column into the next.
  Dim depth = node.positive("K"), count = depth * node.positive("N");
  Tensor bytes = inputShaped(node, 1, {ceilDiv(count, 2)}, "the weights");
  Tensor scales = inputShaped(node, 2, {ceilDiv(count, blockSize)}, "the scales");
  Tensor codeBook = node.builder.constant(F32, {16}, std::as_bytes(std::span(kCodeBooks[kind])));
  Tensor result = timesDecoded(node, [&](Indices i) {
    Index n = i[1] * depth + i[0];
    // The high half of a byte comes first.
    Scalar code = Packed{bytes, 4}.at({n + 1 - 2 * mod(n, 2)});
    Scalar level = codeBook.at({node.builder.indexFrom(convert(code, I64))});
    return convert(level, wide) * convert(scales.at({floorDiv(n, blockSize)}), wide);
  });
  return {convert(result, type)};
}

Values lowerGatherBlockQuantized(Node &node) {
  Builder &builder = node.builder;
  Tensor data = node.decoded(0), positions = node.tensor(1), scales = node.tensor(2);
  const DataType &type = node.value(0).dataType();
  if (!type.isSmall())
    requireType(data, U8, "the data");
  requireInteger(positions, "the indices");
  requireFloat(scales, "the scales");
  size_t axis = node.axis(node.integer("gather_axis", 0), data.rank());
  size_t blockAxis = node.axis(node.integer("quantize_axis", 1), data.rank());
  int64_t bits = bitsOf(node), blockSize = blockSizeOf(node, 128);
  // Bytes hold several unsigned integers, centered on their middle. A small type holds one number.
  bool isPacked = !type.isSmall();
  int64_t perElement = isPacked ? 8 / bits : 1, middle = isPacked ? 1 << (bits - 1) : 0;
  size_t last = data.rank() - 1;
  Shape shape = replaceAt(data.shape(), last, data.dim(last) * perElement);
  Shape blocks = replaceAt(shape, blockAxis, ceilDiv(shape[blockAxis], blockSize));
  requireShape(scales, blocks, "the scales");
  Packed weights{data, 8 / perElement},
      zeroPoints{node.has(3) ? node.decoded(3) : Tensor(), weights.bits};
  if (zeroPoints.bytes) {
    requireType(zeroPoints.bytes, data.type(), "the zero points");
    requireShape(zeroPoints.bytes, replaceAt(blocks, last, ceilDiv(blocks[last], perElement)),
                 "the zero points");
  }
  builder.require(shape[axis] - 1, "cannot gather from an empty axis");

  ElementType wide = widened(scales.type());
  size_t after = axis + positions.rank();
  Shape result = join(takeFront(shape, axis), positions.shape(), dropFront(shape, axis + 1));
  return {builder.map(result, [&](Indices i) {
    Scalar given = convert(positions.at(dropFront(takeFront(i, after), axis)), I64);
    Scalar size = builder.valueOf(shape[axis]), row = select(given < 0, given + size, given);
    Index clamped = min(max(builder.indexFrom(row), 0), shape[axis] - 1);
    Exprs source = join(takeFront(i, axis), {clamped}, dropFront(i, after));
    Exprs block = replaceAt(source, blockAxis, floorDiv(source[blockAxis], blockSize));
    Scalar steps = convert(weights.at(source), wide);
    Scalar zeroPoint =
        zeroPoints.bytes ? convert(zeroPoints.at(block), wide) : constantLike(steps, middle);
    Scalar real = (steps - zeroPoint) * widen(scales.at(block));
    return convert(select((row >= 0) & (row < size), real, 0), scales.type());
  })};
}

constexpr Rule kRules[] = {
    {"GatherBlockQuantized", lowerGatherBlockQuantized},
    {"MatMulBnb4", lowerMatMulBnb4},
    {"MatMulNBits", lowerMatMulNBits},
};

} // namespace

Rules blockQuantizedRules() { return kRules; }

} // namespace tensmith::onnx::contrib
