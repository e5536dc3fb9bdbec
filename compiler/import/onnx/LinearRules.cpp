// Matrix products.
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/MatMul.h"
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

Values lowerMatMul(Node &node) { return {matmul(node.tensor(0), node.tensor(1))}; }

Tensor transposedIf(bool transposed, Tensor x) {
  if (!transposed || x.rank() < 2)
    return x;
  Axes permutation = axisRange(0, x.rank());
  std::swap(permutation[x.rank() - 2], permutation[x.rank() - 1]);
  return transpose(x, permutation);
}

Values lowerGemm(Node &node) {
  Tensor a = node.tensor(0), b = node.tensor(1), c = node.optionalTensor(2);
  requireRank(b, 2, "the second operand");
  double alpha = node.real("alpha", 1), beta = node.real("beta", 1);
  Tensor result =
      widenedMatmul(transposedIf(node.flag("transA"), a), transposedIf(node.flag("transB"), b));
  if (!isFloat(a.type()) && (alpha != 1 || beta != 1))
    result = convert(result, ElementType::F64);
  auto scaled = [&](Tensor x, double factor) {
    x = convert(x, result.type());
    return factor == 1 ? x : elementwise(x, [&](Scalar element) { return element * factor; });
  };
  result = scaled(result, alpha);
  if (c && beta != 0)
    result = elementwiseOnto(result, scaled(c, beta), std::plus());
  return {convert(result, a.type())};
}

Values lowerEinsum(Node &node) {
  return {einsum(node.text("equation"), tensorsOf(node.builder, node.values()))};
}

constexpr Rule kRules[] = {
    {"Einsum", lowerEinsum},
    {"Gemm", lowerGemm},
    {"MatMul", lowerMatMul},
};

} // namespace

Rules linearRules() { return kRules; }

} // namespace tensmith::onnx
