// Conversions between floats and quantized integers, and products of the integers.
#include "compiler/builder/BlockFormats.h"
#include "compiler/builder/MatMul.h"
#include "compiler/builder/Packing.h"
#include "compiler/builder/Quantization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"
#include "compiler/import/onnx/WindowRules.h"

namespace tensmith::onnx {
namespace {

using enum ElementType;

Quantization quantizationOf(Node &node) {
  Quantization quantization{node.decoded(1), node.has(2) ? node.decoded(2) : Tensor()};
  int64_t axis = node.integer("axis", 1);
  if (product(quantization.scale.shape()) != Expr(1))
    quantization.axis = node.axis(axis, node.value(0).rank());
  if (node.integer("block_size", 0) != 0)
    quantization.blockSize = node.positive("block_size");
  return quantization;
}

Values lowerQuantize(Node &node) {
  Narrowing narrowing{.saturates = node.flag("saturate", true)};
  Quantization quantization = quantizationOf(node);
  quantization.scale =
      convert(quantization.scale, node.type("precision", quantization.scale.type()));
  const DataType &type =
      node.dataType("output_dtype", node.has(2) ? &node.value(2).dataType() : &dataTypeOf(U8));
  if (!isInteger(*type.storage))
    node.fail("cannot quantize to {}", type.name);
  Tensor steps = quantize(node.tensor(0), quantization, type.semantics ? F32 : *type.storage);
  if (!type.isSmall())
    return {steps};
  int64_t count = 1 << type.bits, least = isSigned(*type.storage) ? -count / 2 : 0;
  Tensor stored = elementwise(steps, [&](Scalar x) {
    return type.semantics ? encodeSmall(type, x, narrowing) : clamp(x, least, least + count - 1);
  });
  return {Value(stored).storing(type)};
}

Values lowerDequantize(Node &node) {
  if (isFloat(node.value(0).type()))
    node.fail("the input must have a quantized type, got {}", nameOf(node.value(0).type()));
  Quantization quantization = quantizationOf(node);
  return {dequantize(node.decoded(0), quantization,
                     node.type("output_dtype", quantization.scale.type()))};
}

Values lowerDequantizePacked(Node &node) {
  constexpr Name kPrefix = "gguf:";
  Name format = node.text("format");
  if (!format.starts_with(kPrefix))
    node.fail("the format {:?} is not supported", format);
  std::vector<int64_t> sizes = node.integers("shape");
  Shape shape(sizes.begin(), sizes.end());
  requirePossible(node.builder, shape);
  return {convert(dequantizeBlocks(node.tensor(0), format.substr(kPrefix.size()), shape),
                  node.type("output_dtype", F32))};
}

DigitGroups digitGroupsOf(Node &node) {
  if (!node.has("bits"))
    return {node.positive("radix"), node.positive("group_size")};
  if (node.positive("bits") > 8)
    node.fail("a code can have at most 8 bits, got {}", node.integer("bits"));
  return {1 << node.integer("bits"), 1};
}

ElementType checkWordType(Node &node, ElementType type) {
  if (type != U8 && type != U32)
    node.fail("the words must be ui8 or ui32, got {}", nameOf(type));
  return type;
}

Values lowerPack(Node &node) {
  Tensor codes = node.tensor(0);
  return {packDigits(codes, node.axis(node.integer("axis", -1), codes.rank()), digitGroupsOf(node),
                     checkWordType(node, node.type("output_type", U8)))};
}

Values lowerUnpack(Node &node) {
  Tensor words = node.tensor(0);
  checkWordType(node, words.type());
  return {unpackDigits(words, node.axis(node.integer("axis", -1), words.rank()),
                       digitGroupsOf(node), node.size(node.integer(1)))};
}

Values lowerDynamicQuantize(Node &node) {
  Tensor x = node.tensor(0);
  Axes all = axisRange(0, x.rank());
  Tensor low = reduce(x, all, Reduction::Min), high = reduce(x, all, Reduction::Max);
  Tensors parameters = node.builder.mapMany({}, [&](Indices) {
    Scalar least = minimum(low.at({}), 0), range = maximum(high.at({}), 0) - least;
    Scalar scale = select(range == 0, 1, range / 255);
    return Scalars{scale, convert(roundEven(-least / scale), U8)};
  });
  return {quantize(x, {parameters[0], parameters[1]}, U8), parameters[0], parameters[1]};
}

/// A scale or zero point, shaped so that a vector runs along the axis with `axesAfter` after it.
Tensor parameter(Node &node, size_t input, size_t axesAfter) {
  Tensor given = node.decoded(input);
  if (product(given.shape()) == Expr(1))
    return reshape(given, {});
  return given.rank() == 1 ? reshape(given, join(given.shape(), Shape(axesAfter, 1))) : given;
}

/// The operand less its zero point, as I32.
Tensor centered(Node &node, size_t operand, size_t zeroPoint, size_t axesAfter) {
  requireInteger(node.tensor(operand), "each operand");
  Tensor x = convert(node.tensor(operand), I32);
  if (!node.has(zeroPoint))
    return x;
  return elementwiseOnto(x, convert(parameter(node, zeroPoint, axesAfter), I32), std::minus());
}

size_t spatialRankOf(Node &node) {
  requireMinRank(node.tensor(0), 3, "the input");
  return node.value(0).rank() - 2;
}

Values lowerMatMulInteger(Node &node) {
  return {matmul(centered(node, 0, 2, 1), centered(node, 1, 3, 0))};
}

Values lowerConvInteger(Node &node) {
  size_t spatial = spatialRankOf(node);
  return {convolve(node, centered(node, 0, 2, spatial), centered(node, 1, 3, spatial + 1), {})};
}

/// Takes I32 sums from the product of the operands' scales to the scale of inputs 6 and 7.
Values requantize(Node &node, Tensor sums, Tensor lhsScale, Tensor rhsScale) {
  Tensor factor = elementwise({lhsScale, rhsScale, node.scalar(6)}, [](const Scalars &x) {
    return widen(x[0]) * widen(x[1]) / widen(x[2]);
  });
  Tensor zeroPoint = node.scalar(7);
  return {elementwiseOnto(sums, factor, [&](Scalar sum, Scalar scale) {
    Scalar steps = roundEven(convert(sum, scale.type()) * scale);
    return convert(steps + convert(zeroPoint.at({}), scale.type()), zeroPoint.type());
  })};
}

/// With 8-bit floats there is no integer product to state.
Values multiplySmallFloats(Node &node) {
  auto real = [&](size_t operand, size_t axesAfter) {
    auto field = [&](size_t n) { return convert(parameter(node, operand + n, axesAfter), F32); };
    Tensor x = elementwiseOnto(convert(node.decoded(operand), F32), field(2), std::minus());
    return elementwiseOnto(x, field(1), std::multiplies());
  };
  Tensor a = real(0, 1), b = real(3, 0);
  return node.lowerAs("QuantizeLinear",
                      {matmul(a, b), convert(node.scalar(6), F32), node.value(7)});
}

Values lowerQLinearMatMul(Node &node) {
  for (size_t input : {0, 3, 7})
    if (node.value(input).dataType().isSmall())
      return multiplySmallFloats(node);
  Tensor sums = matmul(centered(node, 0, 2, 1), centered(node, 3, 5, 0));
  return requantize(node, sums, parameter(node, 1, 1), parameter(node, 4, 0));
}

Values lowerQLinearConv(Node &node) {
  size_t spatial = spatialRankOf(node);
  Tensor sums = convolve(node, centered(node, 0, 2, spatial), centered(node, 3, 5, spatial + 1),
                         node.optionalTensor(8));
  return requantize(node, sums, node.scalar(1), parameter(node, 4, spatial));
}

constexpr Rule kRules[] = {
    {"ConvInteger", lowerConvInteger},           {"DequantizeLinear", lowerDequantize},
    {"DequantizePacked", lowerDequantizePacked}, {"DynamicQuantizeLinear", lowerDynamicQuantize},
    {"MatMulInteger", lowerMatMulInteger},       {"Pack", lowerPack},
    {"QLinearConv", lowerQLinearConv},           {"QLinearMatMul", lowerQLinearMatMul},
    {"QuantizeLinear", lowerQuantize},           {"Unpack", lowerUnpack},
};

} // namespace

Rules quantizationRules() { return kRules; }

} // namespace tensmith::onnx
