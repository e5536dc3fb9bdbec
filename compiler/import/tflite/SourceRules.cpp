// Ops that make a tensor from sizes and single numbers.
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

Values listOf(const Node &node, const Shape &sizes) {
  if (node.resultType() != I32 && node.resultType() != I64)
    node.fail("sizes cannot have type {}", node.resultInfo().type->name);
  Numbers numbers;
  for (const Dim &size : sizes)
    numbers.push_back(Number::ofSize(size));
  return {Value(node.resultType(), {std::ssize(sizes)}, numbers)};
}

Values lowerShape(const Node &node) { return listOf(node, node.value(0).shape()); }

Values lowerRank(const Node &node) {
  return {Value(I32, {}, {Number::ofSize(static_cast<int64_t>(node.value(0).rank()))})};
}

Values lowerBroadcastArgs(const Node &node) {
  return listOf(node, broadcastShapes(node.builder, node.sizes(0), node.sizes(1)));
}

Values lowerFill(const Node &node) {
  Value x = node.value(1);
  x = x.rearranged(node.builder, reshapeView(node.builder, x.shape(), {}));
  return {x.rearranged(node.builder, broadcastView(node.builder, {}, node.sizes(0)))};
}

Values lowerZerosLike(const Node &node) {
  int64_t zero = node.resultInfo().isQuantized() ? resultGrid(node).zeroPoint : 0;
  return {full(node.builder, node.resultType(), node.value(0).shape(), zero)};
}

Dim rangeLength(const Node &node) {
  constexpr double kLongest = 0x1p48;
  if (!isFloat(node.value(0).type()) && node.value(2).elements() && node.integer(2).isConstant()) {
    int64_t step = node.constant(2);
    if (step == 0)
      node.fail("the step cannot be 0");
    Expr span = node.integer(1).value - node.integer(0).value;
    return ceilDiv(max(step > 0 ? span : -span, 0), std::abs(step));
  }
  std::optional<float> start = node.knownReal(0), end = node.knownReal(1), step = node.knownReal(2);
  if (start && end && step && *step != 0)
    return static_cast<int64_t>(
        std::fmin(std::fmax(std::ceil((*end - *start) / *step), 0), kLongest));
  auto length = [&](const Scalars &x) {
    Scalar span = x[1] - x[0], step = x[2];
    Scalar steps = isFloat(span.type()) ? ceil(span / step) : (span + step - sign(step)) / step;
    return select(step == 0, 0, steps);
  };
  return node.builder.readBack(
      elementwise({node.scalar(0), node.scalar(1), node.scalar(2)}, length));
}

Values lowerRange(const Node &node) {
  Value start = node.value(0), step = node.value(2);
  Dim length = rangeLength(node);
  if (!isFloat(start.type()) && start.elements() && step.elements()) {
    Expr first = node.integer(0).value, stride = node.integer(2).value;
    if (auto known = onnx::tabulate(start.type(), {length},
                                    [&](Indices i) { return Number{first + i[0] * stride}; }))
      return {*known};
  }
  Tensor first = node.scalar(0), stride = node.scalar(2);
  return {node.builder.map({length}, [&](Indices i) {
    return first.at({}) + convert(node.builder.valueOf(i[0]), first.type()) * stride.at({});
  })};
}

constexpr Rule kRules[] = {
    {"BROADCAST_ARGS", lowerBroadcastArgs},
    {"FILL", lowerFill},
    {"RANGE", lowerRange},
    {"RANK", lowerRank},
    {"SHAPE", lowerShape},
    {"ZEROS_LIKE", lowerZerosLike},
};

} // namespace

Rules sourceRules() { return kRules; }

} // namespace tensmith::tflite
