// Products and convolutions into which the optimizer has folded their neighbours.
#include "compiler/builder/MatMul.h"
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

namespace tensmith::onnx::contrib {
namespace {

using Parameters = const std::vector<double> &;

struct Activation {
  Name name;
  /// The attributes of FusedGemm that hold the parameters. FusedConv has one list of them.
  std::vector<Name> attributes;
  Scalar (*apply)(Scalar x, Parameters p);
};

constexpr Name kAlpha = "activation_alpha", kBeta = "activation_beta", kGamma = "activation_gamma";

const Activation kActivations[] = {
    {"Clip", {kAlpha, kBeta}, [](Scalar x, Parameters p) { return clamp(x, p[0], p[1]); }},
    {"Elu", {kAlpha}, [](Scalar x, Parameters p) { return elu(x, p[0]); }},
    {"HardSigmoid",
     {kAlpha, kBeta},
     [](Scalar x, Parameters p) { return hardSigmoid(x, p[0], p[1]); }},
    {"HardSwish", {}, [](Scalar x, Parameters) { return hardSwish(x); }},
    {"LeakyRelu", {kAlpha}, [](Scalar x, Parameters p) { return leakyRelu(x, p[0]); }},
    {"Relu", {}, [](Scalar x, Parameters) { return relu(x); }},
    {"Selu", {kAlpha, kGamma}, [](Scalar x, Parameters p) { return p[1] * elu(x, p[0]); }},
    {"Sigmoid", {}, [](Scalar x, Parameters) { return sigmoid(x); }},
    {"Softplus", {}, [](Scalar x, Parameters) { return softplus(x); }},
    {"Softsign", {}, [](Scalar x, Parameters) { return softsign(x); }},
    {"Tanh", {}, [](Scalar x, Parameters) { return tanh(x); }},
    {"ThresholdedRelu", {kAlpha}, [](Scalar x, Parameters p) { return select(x > p[0], x, 0); }},
};

Tensor activate(Node &node, Tensor x) {
  if (node.text("activation", "").empty())
    return x;
  std::vector<Name> names;
  for (const Activation &activation : kActivations)
    names.push_back(activation.name);
  const Activation &activation =
      kActivations[node.choose("activation", node.text("activation"), names)];
  std::vector<double> parameters = node.reals("activation_params");
  if (parameters.empty())
    for (Name attribute : activation.attributes)
      parameters.push_back(node.real(attribute));
  if (parameters.size() != activation.attributes.size())
    node.fail("{} takes {} parameters, got {}", activation.name, activation.attributes.size(),
              parameters.size());
  return elementwise(
      x, [&](Scalar y) { return convert(activation.apply(widen(y), parameters), y.type()); });
}

Values lowerFusedConv(Node &node) {
  Tensor sums = node.lowerAs("Conv", pickInputs(node, {0, 1, 2}))[0].tensor(node.builder);
  return {activate(node, plusInput(node, sums, 3))};
}

Values lowerFusedGemm(Node &node) {
  return {
      activate(node, node.lowerAs("Gemm", pickInputs(node, {0, 1, 2}))[0].tensor(node.builder))};
}

/// With `batchFlag` set, the rows are the first axis, ahead of the batch.
Tensor matrixOperand(Node &node, size_t input, Name batchFlag, Name flag) {
  Tensor x = node.tensor(input);
  if (node.flag(batchFlag)) {
    requireMinRank(x, 3, "an operand whose batch is transposed");
    Axes permutation = axisRange(1, x.rank());
    permutation.insert(permutation.end() - 1, 0);
    x = transpose(x, permutation);
  }
  return transposedIf(node.flag(flag), x);
}

Values lowerFusedMatMul(Node &node) {
  Tensor a = matrixOperand(node, 0, "transBatchA", "transA");
  Tensor b = matrixOperand(node, 1, "transBatchB", "transB");
  requireFloat(a, "each operand");
  double alpha = node.real("alpha", 1);
  return {elementwise(widenedMatmul(a, b),
                      [&](Scalar x) { return convert(alpha == 1 ? x : x * alpha, a.type()); })};
}

constexpr Rule kRules[] = {
    {"FusedConv", lowerFusedConv},
    {"FusedGemm", lowerFusedGemm},
    {"FusedMatMul", lowerFusedMatMul},
};

} // namespace

Rules fusedRules() { return kRules; }

} // namespace tensmith::onnx::contrib
