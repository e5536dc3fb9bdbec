// The Gelus.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/onnx/contrib/Rules.h"

namespace tensmith::onnx::contrib {
namespace {

Values lowerGelu(Node &node) { return node.lowerAs("Gelu", {node.value(0)}); }

template <Scalar (*function)(Scalar)>
Values afterBias(Node &node) {
  Tensor x = node.tensor(0), sum = widen(x);
  requireFloat(x, "the input");
  if (node.has(1))
    sum = elementwiseOnto(sum, widen(node.tensor(1)), std::plus());
  return {elementwise(sum, [&](Scalar y) { return convert(function(y), x.type()); })};
}

Values lowerQuickGelu(Node &node) {
  double alpha = node.real("alpha", 1.702f);
  return {elementwise(node.tensor(0), [&](Scalar x) {
    Scalar wide = widen(x);
    return convert(wide * sigmoid(alpha == 1 ? wide : alpha * wide), x.type());
  })};
}

constexpr Rule kRules[] = {
    {"BiasGelu", afterBias<gelu>},
    {"FastGelu", afterBias<tanhGelu>},
    {"Gelu", lowerGelu},
    {"QuickGelu", lowerQuickGelu},
};

} // namespace

Rules activationRules() { return kRules; }

} // namespace tensmith::onnx::contrib
