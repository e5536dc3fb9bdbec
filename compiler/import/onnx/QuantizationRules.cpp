// Conversions between floats and quantized integers, and products of the integers.
#include "compiler/builder/MatMul.h"
#include "compiler/builder/Quantization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"
#include "compiler/import/onnx/WindowRules.h"

namespace tensmith::onnx {
namespace {

using enum ElementType;

Quantization quantizationOf(Node &node) {
  Quantization quantization{node.tensor(1), node.optionalTensor(2)};
  int64_t axis = node.integer("axis", 1);
  if (product(quantization.scale.shape()) != Expr(1))
    quantization.axis = node.axis(axis, node.value(0).rank());
  if (node.integer("block_size", 0) != 0)
    quantization.blockSize = node.positive("block_size");
  return quantization;
}

Values lowerQuantize(Node &node) {
  node.ignore({"saturate"}); // It applies only to 8-bit floats.
  Quantization quantization = quantizationOf(node);
  quantization.scale =
      convert(quantization.scale, node.type("precision", quantization.scale.type()));
  ElementType type = node.type("output_dtype", node.has(2) ? node.value(2).type() : U8);
  if (!isInteger(type))
    node.fail("the result must have an integer type, got {}", nameOf(type));
  return {quantize(node.tensor(0), quantization, type)};
}

Values lowerDequantize(Node &node) {
  ElementType type = node.type("output_dtype", node.value(1).type());
  return {dequantize(node.tensor(0), quantizationOf(node), type)};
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
  Tensor given = node.tensor(input);
  if (product(given.shape()) == Expr(1))
    return node.scalar(input);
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

Values lowerQLinearMatMul(Node &node) {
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
    {"ConvInteger", lowerConvInteger},
    {"DequantizeLinear", lowerDequantize},
    {"DynamicQuantizeLinear", lowerDynamicQuantize},
    {"MatMulInteger", lowerMatMulInteger},
    {"QLinearConv", lowerQLinearConv},
    {"QLinearMatMul", lowerQLinearMatMul},
    {"QuantizeLinear", lowerQuantize},
};

} // namespace

Rules quantizationRules() { return kRules; }

} // namespace tensmith::onnx
