// Matrix products and determinants.
#include "compiler/builder/Determinant.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/MatMul.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

Values lowerMatMul(Node &node) { return {matmul(node.tensor(0), node.tensor(1))}; }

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

// Each row has weights of its own, so there is nothing for a contraction's tiles to share.
Values lowerGroupedMatMul(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.tensor(0), weights = transposedIf(node.flag("transB"), node.tensor(1));
  Tensor groups = node.tensor(2);
  requireRank(x, 2, "the input");
  requireRank(weights, 3, "the weights");
  requireRank(groups, 2, "the group indices");
  requireShape(weights, replaceAt(weights.shape(), 1, x.dim(1)), "the weights");
  requireShape(groups, replaceAt(groups.shape(), 0, x.dim(0)), "the group indices");
  builder.require(max(weights.dim(0) - 1, -product(groups.shape())), "there are no groups");
  Tensor sums = reduce(builder, join(groups.shape(), {weights.dim(2)}), {x.dim(1)},
                       widened(x.type()), Reduction::Sum, [&](Indices i, Indices k) {
                         Scalar group = convert(groups.at({i[0], i[1]}), ElementType::I64);
                         Index index = builder.indexFrom(
                             clamp(group, 0, builder.valueOf(weights.dim(0) - 1)));
                         return widen(x.at({i[0], k[0]})) * widen(weights.at({index, k[0], i[2]}));
                       });
  if (Tensor bias = node.optionalTensor(3)) {
    requireShape(bias, dropAxes(weights.shape(), {1}), "the bias");
    sums = elementwise(sums, widen(gather(bias, groups, 0)), std::plus());
  }
  return {convert(sums, x.type())};
}

Values lowerDet(Node &node) { return {determinant(node.tensor(0))}; }

constexpr Rule kRules[] = {
    {"Det", lowerDet},       {"Einsum", lowerEinsum},
    {"Gemm", lowerGemm},     {"GroupedMatMul", lowerGroupedMatMul},
    {"MatMul", lowerMatMul},
};

} // namespace

Rules linearRules() { return kRules; }

} // namespace tensmith::onnx
