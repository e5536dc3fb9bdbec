// Layer norms, with the sums that come before them.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/contrib/Operands.h"
#include "compiler/import/onnx/contrib/Rules.h"

namespace tensmith::onnx::contrib {
namespace {

using enum ElementType;

double epsilonOf(Node &node) { return node.real("epsilon", 1e-12f); }

/// The input, the skip and the bias added up, in the widened type.
Tensor skipSum(Node &node, size_t bias) {
  Tensor x = node.tensor(0);
  requireFloat(x, "the input");
  requireMinRank(x, 1, "the input");
  return plusInput(node, elementwiseOnto(widen(x), widen(node.tensor(1)), std::plus()), bias);
}

/// Outputs 1 and 2 are statistics for training.
Values skipOutputs(Node &node, Tensor normalized, Tensor sum) {
  if (node.wants(1) || node.wants(2))
    node.fail("the outputs mean and inv_std_var are not supported");
  ElementType type = node.value(0).type();
  return {convert(normalized, type), {}, {}, convert(sum, type)};
}

Values lowerSkipLayerNorm(Node &node) {
  Tensor sum = skipSum(node, 4);
  ScaleAndBias affine = {node.tensor(2), node.optionalTensor(3)};
  return skipOutputs(node, layerNorm(sum, {sum.rank() - 1}, epsilonOf(node), affine).result, sum);
}

Values lowerSkipRmsNorm(Node &node) {
  Tensor sum = skipSum(node, 3);
  return skipOutputs(node, rmsNorm(sum, {sum.rank() - 1}, epsilonOf(node), {node.tensor(2)}), sum);
}

Values lowerRmsNorm(Node &node) {
  return node.lowerAs("RMSNormalization", {node.value(0), node.value(1)});
}

enum Embedding : uint8_t {
  kTokens,
  kSegments,
  kWordTable,
  kPositionTable,
  kSegmentTable,
  kScale,
  kBias,
  kMask
};

/// How many tokens of each sequence the mask keeps. Zeros if there is no mask.
Tensor sequenceLengths(Node &node) {
  if (!node.has(kMask))
    return full(node.builder, I32, {node.value(kTokens).shape()[0]}, 0);
  requireShape(node.tensor(kMask), node.value(kTokens).shape(), "the mask");
  Tensor kept = elementwise(node.tensor(kMask), [](Scalar x) { return convert(x == 1, I32); });
  return reduce(kept, {1}, Reduction::Sum);
}

/// `real` gives the tables, the scale and the bias as floats. `positions` may be absent.
Values embed(Node &node, const std::function<Tensor(Embedding)> &real, Tensor positions) {
  node.ignore({"mask_index_type"}); // It says only whether output 1 is there.
  Tensor tokens = node.tensor(kTokens);
  requireRank(tokens, 2, "the tokens");
  auto lookUp = [&](Embedding table, Tensor rows) {
    requireRank(node.tensor(table), 2, "each table");
    return widen(gather(real(table), rows, 0));
  };
  bool countsFromZero = !positions;
  if (countsFromZero)
    positions =
        node.builder.map({tokens.dim(1)}, [&](Indices i) { return node.builder.valueOf(i[0]); });
  Tensor sum =
      elementwiseOnto(lookUp(kWordTable, tokens), lookUp(kPositionTable, positions), std::plus());
  if (Dim limit = node.value(kPositionTable).shape()[0]; countsFromZero)
    node.builder.require(limit - tokens.dim(1), "{} tokens are more than the {} positions",
                         {tokens.dim(1), limit});
  if (node.has(kSegments))
    sum = elementwiseOnto(sum, lookUp(kSegmentTable, node.tensor(kSegments)), std::plus());
  Tensor scale = real(kScale);
  Tensor normalized = layerNorm(sum, {2}, epsilonOf(node), {scale, real(kBias)}).result;
  return {convert(normalized, scale.type()), sequenceLengths(node), convert(sum, scale.type())};
}

Values lowerEmbedLayerNorm(Node &node) {
  return embed(node, [&](Embedding input) { return node.tensor(input); }, node.optionalTensor(8));
}

Values lowerQEmbedLayerNorm(Node &node) {
  // The five scales, and then the five zero points, follow the mask.
  return embed(node,
               [&](Embedding input) { return dequantizeInput(node, input, input + 6, input + 11); },
               {});
}

constexpr Rule kRules[] = {
    {"EmbedLayerNormalization", lowerEmbedLayerNorm},
    {"QEmbedLayerNormalization", lowerQEmbedLayerNorm},
    {"SkipLayerNormalization", lowerSkipLayerNorm},
    {"SkipSimplifiedLayerNormalization", lowerSkipRmsNorm},
};

constexpr Rule kDefaultDomainRules[] = {{"SimplifiedLayerNormalization", lowerRmsNorm}};

} // namespace

Rules normalizationRules() { return kRules; }
Rules defaultDomainRules() { return kDefaultDomainRules; }

} // namespace tensmith::onnx::contrib
