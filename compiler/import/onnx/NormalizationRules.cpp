// Softmax and the normalization layers.
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

double epsilonOf(Node &node) { return node.real("epsilon", 1e-5f); }

Axes trailingAxes(Node &node, int64_t fallback) {
  size_t rank = node.value(0).rank();
  return axisRange(node.axis(node.integer("axis", fallback), rank), rank);
}

/// Before opset 13, these ops took all axes from `axis` on as one.
template <Tensor (*function)(Tensor, const Axes &)>
Values alongAxis(Node &node) {
  Tensor x = node.tensor(0);
  if (node.opset < 13)
    return {function(x, trailingAxes(node, 1))};
  return {function(x, {node.axis(node.integer("axis", -1), x.rank())})};
}

Tensor hardmax(Tensor x, const Axes &axes) {
  Builder &builder = x.builder();
  Shape row = pickAxes(x.shape(), axes), others = dropAxes(x.shape(), axes);
  Tensor best =
      argFirst(reshape(x, insertAt(others, axes[0], product(row))), axes[0], Order::Descending);
  return builder.map(x.shape(), [&](Indices i) {
    Scalar position = builder.valueOf(linearize(pickAxes(i, axes), row));
    return convert(position == best.at(dropAxes(i, axes)), x.type());
  });
}

/// The input, in the type that its statistics are to be computed in, or a wider one.
Tensor stashedInput(Node &node) {
  Tensor x = node.tensor(0);
  bool wantsDouble = node.type("stash_type", ElementType::F32) == ElementType::F64;
  return wantsDouble ? convert(x, ElementType::F64) : x;
}

Values lowerLayerNorm(Node &node) {
  Axes axes = trailingAxes(node, -1);
  Normalized normalized = layerNorm(stashedInput(node), axes, epsilonOf(node),
                                    {node.tensor(1), node.optionalTensor(2)});
  Values outputs = {convert(normalized.result, node.value(0).type())};
  if (node.wants(1) || node.wants(2))
    for (Tensor statistic : {normalized.mean, normalized.inverseDeviation})
      outputs.push_back(
          convert(unsqueeze(statistic, axes), node.type("stash_type", ElementType::F32)));
  return outputs;
}

Values lowerRmsNorm(Node &node) {
  Tensor scale = node.tensor(1);
  return {convert(rmsNorm(stashedInput(node), trailingAxes(node, -1), epsilonOf(node), {scale}),
                  scale.type())};
}

/// Uses the batch's own statistics, and also gives the running ones.
Values normalizeByBatch(Node &node, const ScaleAndBias &affine) {
  Tensor x = widen(node.tensor(0));
  requireMinRank(x, 2, "the input");
  Axes axes = axisRange(0, x.rank());
  std::erase(axes, 1);
  Tensor average = mean(x, axes), centered = withReduced(x, average, axes, std::minus());
  Tensor variance = mean(elementwise(centered, centered, std::multiplies()), axes);
  auto running = [&, momentum = node.real("momentum", 0.9f)](size_t input, Tensor current) {
    return elementwise(node.tensor(input), current, [&](Scalar old, Scalar now) {
      return convert(convert(old, now.type()) * momentum + now * (1 - momentum), old.type());
    });
  };
  return {batchNorm(node.tensor(0), average, variance, epsilonOf(node), affine),
          running(3, average), running(4, variance)};
}

Values lowerBatchNorm(Node &node) {
  node.ignore({"momentum"});
  ScaleAndBias affine = {node.tensor(1), node.tensor(2)};
  if (node.flag("training_mode"))
    return normalizeByBatch(node, affine);
  Tensor x = node.tensor(0);
  if (node.flag("spatial", true))
    return {batchNorm(x, node.tensor(3), node.tensor(4), epsilonOf(node), affine)};
  // Each element of a sample is a channel of its own.
  requireMinRank(x, 2, "the input");
  Dim channels = product(dropFront(x.shape(), 1));
  auto flat = [&](size_t input) { return reshape(node.tensor(input), {channels}); };
  return {reshape(batchNorm(reshape(x, {x.dim(0), channels}), flat(3), flat(4), epsilonOf(node),
                            {flat(1), flat(2)}),
                  x.shape())};
}

Values lowerInstanceNorm(Node &node) {
  return {instanceNorm(node.tensor(0), epsilonOf(node), {node.tensor(1), node.tensor(2)})};
}

Values lowerGroupNorm(Node &node) {
  Tensor x = stashedInput(node);
  requireMinRank(x, 2, "the input");
  int64_t groups = node.positive("num_groups");
  // Before opset 21, the scale and bias had an element for each group.
  auto perChannel = [&](Tensor operand) {
    if (node.opset >= 21)
      return operand;
    requireShape(operand, {groups}, "the scale or bias");
    Dim groupSize = ceilDiv(x.dim(1), groups);
    return rearrange(operand,
                     {{x.dim(1)}, [&](Indices i) { return Exprs{floorDiv(i[0], groupSize)}; }});
  };
  ScaleAndBias affine = {perChannel(node.tensor(1)), perChannel(node.tensor(2))};
  return {convert(groupNorm(x, groups, epsilonOf(node), affine), node.value(0).type())};
}

Values lowerMeanVarianceNorm(Node &node) {
  Tensor x = widen(node.tensor(0));
  Axes axes =
      node.axes(node.has("axes") ? node.integers("axes") : std::vector<int64_t>{0, 2, 3}, x.rank());
  if (axes.empty())
    axes = axisRange(0, x.rank());
  double epsilon = node.real("epsilon", 1e-9f);
  Tensor centered = withReduced(x, mean(x, axes), axes, std::minus());
  Tensor variance = mean(elementwise(centered, centered, std::multiplies()), axes);
  Tensor deviation = elementwise(variance, [&](Scalar v) { return sqrt(v) + epsilon; });
  return {convert(withReduced(centered, deviation, axes, std::divides()), node.value(0).type())};
}

Values lowerLpNorm(Node &node) {
  Tensor x = widen(node.tensor(0));
  Axes axes = {node.axis(node.integer("axis", -1), x.rank())};
  auto p = static_cast<double>(node.positive("p", 2));
  Tensor sum = reduce(elementwise(x, [&](Scalar a) { return constantPow(abs(a), p); }), axes,
                      Reduction::Sum);
  Tensor norm = elementwise(sum, [&](Scalar a) { return constantPow(a, 1 / p); });
  return {withReduced(x, norm, axes, [&](Scalar element, Scalar length) {
    return convert(select(length == 0, 0, element / length), node.value(0).type());
  })};
}

Values lowerLrn(Node &node) {
  return {localResponseNorm(node.tensor(0), node.positive("size"), node.real("alpha", 1e-4f),
                            node.real("beta", 0.75), node.real("bias", 1))};
}

constexpr Rule kRules[] = {
    {"BatchNormalization", lowerBatchNorm},
    {"GroupNormalization", lowerGroupNorm},
    {"Hardmax", alongAxis<hardmax>},
    {"InstanceNormalization", lowerInstanceNorm},
    {"LRN", lowerLrn},
    {"LayerNormalization", lowerLayerNorm},
    {"LogSoftmax", alongAxis<logSoftmax>},
    {"LpNormalization", lowerLpNorm},
    {"MeanVarianceNormalization", lowerMeanVarianceNorm},
    {"RMSNormalization", lowerRmsNorm},
    {"Softmax", alongAxis<softmax>},
};

} // namespace

Rules normalizationRules() { return kRules; }

} // namespace tensmith::onnx
