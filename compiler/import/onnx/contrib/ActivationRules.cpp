// The Gelus.
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

namespace tensmith::onnx::contrib {
namespace {

Values lowerGelu(Node &node) { return node.lowerAs("Gelu", {node.value(0)}); }

template <Scalar (*function)(Scalar)>
Values afterBias(Node &node) {
  Tensor x = node.tensor(0);
  requireFloat(x, "the input");
  return {elementwise(plusInput(node, widen(x), 1),
                      [&](Scalar sum) { return convert(function(sum), x.type()); })};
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
