// Products of quantized matrices, with their scales and biases.
#include "compiler/builder/MatMul.h"
#include "compiler/import/onnx/RecurrentRules.h"
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

namespace tensmith::onnx::contrib {
namespace {

using enum ElementType;

QuantizedOperand operandOf(Node &node, size_t input, size_t scale, size_t zeroPoint) {
  return {node.value(input), node.tensor(scale), pickInputs(node, {zeroPoint})[0]};
}

QuantizedOperand quantizeDynamically(Node &node, Tensor x) {
  Values outputs = node.lowerAs("DynamicQuantizeLinear", {x});
  return {outputs[0], outputs[1].tensor(node.builder), outputs[2]};
}

Values lowerMatMulIntegerToFloat(Node &node) {
  Tensor result = scaledProduct(node, operandOf(node, 0, 2, 4), operandOf(node, 1, 3, 5));
  return {convert(plusInput(node, result, 6), node.value(2).type())};
}

Values lowerDynamicQuantizeMatMul(Node &node) {
  QuantizedOperand a = quantizeDynamically(node, node.tensor(0));
  return {plusInput(node, scaledProduct(node, a, operandOf(node, 1, 2, 3)), 4)};
}

Values lowerQGemm(Node &node) {
  for (size_t input : {0, 3})
    requireRank(node.tensor(input), 2, "each operand");
  Values operands = pickInputs(node, {0, 3, 2, 5});
  operands[0] = transposedIf(node.flag("transA"), node.tensor(0));
  operands[1] = transposedIf(node.flag("transB"), node.tensor(3));
  Tensor sums = plusInput(node, node.lowerAs("MatMulInteger", operands)[0].tensor(node.builder), 6);

  double alpha = node.real("alpha", 1);
  Tensor factor = elementwise(node.scalar(1), node.tensor(4),
                              [&](Scalar a, Scalar b) { return alpha * a * b; });
  if (!node.has(7) && !node.has(8))
    return {elementwiseOnto(convert(sums, F32), factor, std::multiplies())};
  factor = elementwise(factor, node.scalar(7), std::divides());
  Tensor zeroPoint = node.scalar(8);
  return {elementwiseOnto(sums, factor, [&](Scalar sum, Scalar scale) {
    Scalar steps = roundEven(convert(sum, F32) * scale);
    return convert(steps + convert(zeroPoint.at({}), F32), zeroPoint.type());
  })};
}

/// The input is quantized once, as a whole, and the state at each step.
Values lowerDynamicQuantizeLstm(Node &node) {
  auto multiplier = [&](size_t weights, size_t scale, int64_t direction) {
    auto share = [&](size_t input) {
      Tensor all = node.tensor(input);
      requireMinRank(all, 1, "each scale and zero point");
      requireShape(all, replaceAt(all.shape(), 0, node.value(weights).shape()[0]),
                   "each scale and zero point");
      return selectAt(all, 0, direction);
    };
    return [&node, b = QuantizedOperand{share(weights), share(scale), share(scale + 1)}](Tensor x) {
      return scaledProduct(node, quantizeDynamically(node, x), b);
    };
  };
  Values inputs = pickInputs(node, {0, 1, 2, 3, 4, 5, 6, 7});
  for (size_t weights : {1, 2})
    inputs[weights] = transposedIf(true, node.tensor(weights));
  int64_t direction = 0;
  return node.lowerWith(inputs, [&](Node &standard) {
    return lowerAdaptedLstm(standard, [&](RecurrentLayer &layer) {
      layer.timesInputWeights = multiplier(1, 8, direction);
      layer.timesHiddenWeights = multiplier(2, 10, direction++);
    });
  });
}

constexpr Rule kRules[] = {
    {"DynamicQuantizeLSTM", lowerDynamicQuantizeLstm},
    {"DynamicQuantizeMatMul", lowerDynamicQuantizeMatMul},
    {"MatMulIntegerToFloat", lowerMatMulIntegerToFloat},
    {"QGemm", lowerQGemm},
};

} // namespace

Rules integerProductRules() { return kRules; }

} // namespace tensmith::onnx::contrib
