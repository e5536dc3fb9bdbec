// Ops from quantized integers to quantized integers. Most dequantize, apply a standard op and
// quantize. An operand's scale and zero point are the two inputs after it.
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Quantization.h"
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

#include <algorithm>

namespace tensmith::onnx::contrib {
namespace {

Tensor real(Node &node, size_t input) { return dequantizeInput(node, input, input + 1, input + 2); }

/// Quantizes by inputs `scale` and `scale + 1`, to the type of input `like`.
Values quantized(Node &node, const Value &x, size_t scale, size_t like = 0) {
  Quantization quantization{node.scalar(scale),
                            node.has(scale + 1) ? node.scalar(scale + 1) : Tensor()};
  return {quantize(x.tensor(node.builder), quantization, node.value(like).type())};
}

/// The standard op that QLinearX stands for is X.
Value applyStandardOp(Node &node, Values inputs) {
  return node.lowerAs(node.proto.opType.substr(Name("QLinear").size()), std::move(inputs))[0];
}

Values unary(Node &node) { return quantized(node, applyStandardOp(node, {real(node, 0)}), 3); }

Values binary(Node &node) {
  return quantized(node, applyStandardOp(node, {real(node, 0), real(node, 3)}), 6);
}

Values lowerWhere(Node &node) {
  return quantized(node, applyStandardOp(node, {node.value(0), real(node, 1), real(node, 4)}), 7,
                   1);
}

Values lowerConcat(Node &node) {
  // Piece by piece, so that the floats are never stored.
  Values pieces;
  for (size_t input = 2; input < std::max<size_t>(node.inputCount(), 3); input += 3)
    pieces.push_back(quantized(node, real(node, input), 0, input)[0]);
  return {applyStandardOp(node, pieces)};
}

Values lowerSoftmax(Node &node) {
  Tensor x = real(node, 0);
  size_t axis = node.axis(node.integer("axis", -1), x.rank());
  Axes axes = axisRange(axis, node.integer("opset") < 13 ? x.rank() : axis + 1);
  return quantized(node, softmax(x, axes), 3);
}

/// Applies `op`, which wants channels first, to `x`, which may have them last.
Value withChannelsFirst(Tensor x, bool areLast, const std::function<Value(Tensor)> &op) {
  if (!areLast)
    return op(x);
  requireMinRank(x, 3, "the input");
  Axes toFirst = axisRange(0, x.rank()), toLast = toFirst;
  std::rotate(toFirst.begin() + 1, toFirst.end() - 1, toFirst.end());
  std::rotate(toLast.begin() + 1, toLast.begin() + 2, toLast.end());
  return transpose(op(transpose(x, toFirst)).tensor(x.builder()), toLast);
}

Values pool(Node &node) {
  auto op = [&](Tensor x) { return applyStandardOp(node, {x}); };
  return quantized(node, withChannelsFirst(real(node, 0), node.flag("channels_last"), op), 3);
}

Values lowerNhwcMaxPool(Node &node) {
  return {withChannelsFirst(node.tensor(0), true,
                            [&](Tensor x) { return node.lowerAs("MaxPool", {x})[0]; })};
}

Values lowerConv(Node &node) {
  return {withChannelsFirst(node.tensor(0), node.flag("channels_last"), [&](Tensor x) {
    Values inputs = pickInputs(node, {0, 1, 2, 3, 4, 5, 6, 7, 8});
    inputs[0] = x;
    return node.lowerAs("QLinearConv", inputs)[0];
  })};
}

/// These took more types than the standard ops once did.
Values sameAsStandard(Node &node) {
  return node.lowerAs(node.proto.opType, pickInputs(node, {0, 1, 2}));
}

constexpr Rule kRules[] = {
    {"DequantizeLinear", sameAsStandard},
    {"NhwcMaxPool", lowerNhwcMaxPool},
    {"QLinearAdd", binary},
    {"QLinearAveragePool", pool},
    {"QLinearConcat", lowerConcat},
    {"QLinearConv", lowerConv},
    {"QLinearGlobalAveragePool", pool},
    {"QLinearLeakyRelu", unary},
    {"QLinearMul", binary},
    {"QLinearSigmoid", unary},
    {"QLinearSoftmax", lowerSoftmax},
    {"QLinearWhere", lowerWhere},
    {"QuantizeLinear", sameAsStandard},
};

} // namespace

Rules quantizedRules() { return kRules; }

} // namespace tensmith::onnx::contrib
