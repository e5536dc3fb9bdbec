// Losses of a classifier, on (batch, class, ...) scores.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

Tensor scoresOf(Node &node) {
  requireFloat(node.tensor(0), "the input");
  requireMinRank(node.tensor(0), 2, "the input");
  return widen(node.tensor(0));
}

Tensor negativeLogLikelihood(Node &node, Tensor logOdds) {
  Builder &builder = node.builder;
  Tensor labels = node.tensor(1);
  requireShape(labels, dropAxes(logOdds.shape(), {1}), "the labels");
  Tensor weights = full(builder, logOdds.type(), labels.shape(), 1);
  if (node.has(2)) {
    requireShape(node.tensor(2), {logOdds.dim(1)}, "the weights");
    weights = gather(widen(node.tensor(2)), labels, 0);
  }
  Tensor chosen = selectAt(gatherElements(logOdds, unsqueeze(labels, {1}), 1), 1, 0);
  Tensor losses = elementwise(chosen, weights, [](Scalar x, Scalar weight) { return -x * weight; });
  if (node.has("ignore_index")) {
    auto unlessIgnored = [ignored = node.integer("ignore_index")](Scalar x, Scalar label) {
      return select(convert(label, ElementType::I64) == ignored, 0, x);
    };
    losses = elementwise(losses, labels, unlessIgnored);
    weights = elementwise(weights, labels, unlessIgnored);
  }

  enum Kind : uint8_t { Mean, Sum, None };
  Kind kind = node.choice<Kind>("reduction", {{"mean", Mean}, {"sum", Sum}, {"none", None}});
  auto total = [](Tensor x) { return reduce(x, axisRange(0, x.rank()), Reduction::Sum); };
  if (kind != None)
    losses = total(losses);
  if (kind == Mean)
    losses = elementwise(losses, total(weights), std::divides());
  return convert(losses, node.value(0).type());
}

Values lowerNegativeLogLikelihood(Node &node) {
  return {negativeLogLikelihood(node, scoresOf(node))};
}

Values lowerSoftmaxCrossEntropy(Node &node) {
  Tensor logOdds = logSoftmax(scoresOf(node), {1});
  return {negativeLogLikelihood(node, logOdds), convert(logOdds, node.value(0).type())};
}

constexpr Rule kRules[] = {
    {"NegativeLogLikelihoodLoss", lowerNegativeLogLikelihood},
    {"SoftmaxCrossEntropyLoss", lowerSoftmaxCrossEntropy},
};

} // namespace

Rules lossRules() { return kRules; }

} // namespace tensmith::onnx
