#include "compiler/builder/Reductions.h"
#include "compiler/import/program/Rules.h"

namespace tensmith::program {
namespace {

/// Computes in the widened type.
struct BatchNorm {
  explicit BatchNorm(const Node &node)
      : node(node), x(operand(0)), axis(node.axis("feature_index", x.rank())),
        others(axisRange(0, x.rank())), epsilon(node.attributes.real("epsilon", 0)) {
    std::erase(others, axis);
  }

  Tensor operand(size_t index) const {
    if (node.tensor(index).element.isComplex)
      fail("the op does not take complex numbers");
    Tensor tensor = expressed(node.tensor(index)).parts[0];
    requireFloat(tensor, "each operand");
    return widen(tensor);
  }
  Tensor perFeature(size_t index) const {
    Tensor tensor = operand(index);
    requireShape(tensor, {x.dim(axis)}, fmt::format("operand {}", index));
    return tensor;
  }
  Tensor inverseDeviation(Tensor variance) const {
    return elementwise(variance, [&](Scalar v) { return 1 / sqrt(v + epsilon); });
  }
  /// `element` also gets the index of the feature.
  Tensor map(const std::function<Scalar(Indices i, Indices feature)> &element) const {
    return node.builder.map(x.shape(), [&](Indices i) { return element(i, {i[axis]}); });
  }
  Tensor standardized(Tensor center, Tensor inverse) const {
    return map([&](Indices i, Indices f) { return (x.at(i) - center.at(f)) * inverse.at(f); });
  }
  Tensor normalized(Tensor center, Tensor variance) const {
    Tensor scale = perFeature(1), offset = perFeature(2);
    Tensor unit = standardized(center, inverseDeviation(variance));
    return map([&](Indices i, Indices f) { return unit.at(i) * scale.at(f) + offset.at(f); });
  }
  Values results(const Tensors &tensors) const {
    Values values;
    for (Tensor tensor : tensors)
      values.push_back(convert(Value::of(tensor), node.resultElement(values.size())));
    return values;
  }

  const Node &node;
  Tensor x;
  size_t axis;
  Axes others;
  double epsilon;
};

Values inference(Node &node) {
  BatchNorm norm(node);
  Tensor center = norm.perFeature(3), variance = norm.perFeature(4);
  return norm.results({norm.normalized(center, variance)});
}

Values training(Node &node) {
  BatchNorm norm(node);
  Tensor center = mean(norm.x, norm.others);
  Tensor squares = withReduced(norm.x, center, norm.others,
                               [](Scalar x, Scalar m) { return (x - m) * (x - m); });
  Tensor variance = mean(squares, norm.others);
  return norm.results({norm.normalized(center, variance), center, variance});
}

Values gradient(Node &node) {
  BatchNorm norm(node);
  Tensor scale = norm.perFeature(1), inverse = norm.inverseDeviation(norm.perFeature(3));
  Tensor unit = norm.standardized(norm.perFeature(2), inverse), incoming = norm.operand(4);
  requireShape(incoming, norm.x.shape(), "the gradient");
  Tensor byOffset = reduce(incoming, norm.others, Reduction::Sum);
  Tensor byScale = reduce(norm.map([&](Indices i, Indices) { return incoming.at(i) * unit.at(i); }),
                          norm.others, Reduction::Sum);
  Tensor byOperand = norm.map([&](Indices i, Indices f) {
    Scalar count =
        convert(node.builder.valueOf(product(pickAxes(unit.shape(), norm.others))), unit.type());
    return scale.at(f) * inverse.at(f) *
           (incoming.at(i) - (byOffset.at(f) + unit.at(i) * byScale.at(f)) / count);
  });
  return norm.results({byOperand, byScale, byOffset});
}

constexpr Rule kRules[] = {
    {"stablehlo.batch_norm_inference", inference},
    {"stablehlo.batch_norm_training", training},
    {"stablehlo.batch_norm_grad", gradient},
};

} // namespace

Rules normalizationRules() { return kRules; }

} // namespace tensmith::program
