#include "compiler/import/onnx/contrib/Operands.h"

#include "compiler/builder/Quantization.h"

namespace tensmith::onnx::contrib {

Values pickInputs(Node &node, std::initializer_list<size_t> inputs) {
  Values picked;
  for (size_t input : inputs)
    picked.push_back(node.has(input) ? node.value(input) : Value());
  return picked;
}

void requireOff(Node &node, Name attribute) {
  if (node.flag(attribute))
    node.fail("{} is not supported", attribute);
}

Tensor plusInput(Node &node, Tensor x, size_t input) {
  if (!node.has(input))
    return x;
  return elementwiseOnto(x, convert(node.tensor(input), x.type()), std::plus());
}

Tensor dequantizeInput(Node &node, size_t input, size_t scale, size_t zeroPoint) {
  Quantization quantization{node.scalar(scale),
                            node.has(zeroPoint) ? node.scalar(zeroPoint) : Tensor()};
  return dequantize(node.tensor(input), quantization, ElementType::F32);
}

AttentionOptions attentionOptionsOf(Node &node) {
  double scale = node.real("scale", 0);
  return {.scale = scale == 0 ? std::nullopt : std::optional(scale)};
}

Tensor scaledProduct(Node &node, const QuantizedOperand &a, const QuantizedOperand &b) {
  Values sums = node.lowerAs("MatMulInteger", {a.integers, b.integers, a.zeroPoint, b.zeroPoint});
  auto scaleOf = [](const QuantizedOperand &operand) {
    bool isSingle = product(operand.scale.shape()) == Expr(1);
    return convert(isSingle ? reshape(operand.scale, {}) : operand.scale, ElementType::F32);
  };
  return elementwiseOnto(convert(sums[0].tensor(node.builder), ElementType::F32),
                         elementwise(scaleOf(a), scaleOf(b), std::multiplies()), std::multiplies());
}

} // namespace tensmith::onnx::contrib
