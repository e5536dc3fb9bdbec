#include "compiler/import/program/ScalarRegion.h"

namespace tensmith::program {
namespace {

/// The comparator takes the two candidates of each input side by side.
Values sortBy(const Node &node, const Region &region, Values inputs, size_t axis) {
  Values pairs;
  for (Value &input : inputs) {
    input = withShape(input, inputs[0].shape(), "each input");
    pairs.insert(pairs.end(), 2, input);
  }
  ScalarRegion comparator(node, region, pairs);
  auto lessThan = [&](const Scalars &a, const Scalars &b) {
    Scalars arguments;
    for (const Value &input : inputs) {
      size_t first = arguments.size() / 2;
      for (const Scalars *side : {&a, &b})
        for (size_t part = 0; part < input.parts.size(); ++part)
          arguments.push_back((*side)[first + part]);
    }
    return comparator.test(arguments);
  };
  return unflatten(inputs, node.builder.sort(flatten(inputs), axis, lessThan));
}

Values sortOp(Node &node) {
  auto rank = static_cast<int64_t>(node.tensor(0).rank());
  int64_t axis = node.attributes.integer("dimension", -1);
  if (axis < -rank || axis >= rank)
    fail("`dimension` names axis {} of a tensor of rank {}", axis, rank);
  return sortBy(node, node.region(0), node.tensors(0), axis < 0 ? axis + rank : axis);
}

Values takeFirst(Values sorted, size_t axis, const Dim &count) {
  for (Value &value : sorted) {
    value.builder().require(min(count, value.dim(axis) - count), "cannot take {} of {} elements",
                            {count, value.dim(axis)});
    value = rearrange(value, sliceView(value.shape(), axis, {0, count}));
  }
  return sorted;
}

Values topKOf(Node &node, const Dim &count) {
  const Value &x = node.tensor(0);
  requireMinRank(x.parts[0], 1, "the operand");
  if (x.element.isComplex)
    fail("the op does not take complex numbers");
  size_t axis = x.rank() - 1;
  Tensor positions = node.builder.map(x.shape(), [&](Indices i) {
    return convert(node.builder.valueOf(i[axis]), ElementType::I32);
  });
  auto key = [&](Scalar stored) {
    Scalar value = load(x.element, {stored}).re;
    return isFloat(value.type()) ? totalOrderKey(value) : value;
  };
  Tensors sorted =
      node.builder.sort({x.parts[0], positions}, axis,
                        [&](const Scalars &a, const Scalars &b) { return key(a[0]) > key(b[0]); });
  return takeFirst({Value::of(x.element, {sorted[0]}), Value::of(sorted[1])}, axis, count);
}

/// The exact answer is as good an approximation as any.
Values approximateTopK(Node &node) {
  Attributes config = node.attributes.dictionary("mhlo.backend_config");
  Node configured{node.importer, node.builder, node.op, config, node.frame, node.operands};
  size_t axis = configured.axis("reduction_dim", node.tensor(0).rank());
  int64_t declared =
      node.resultType().shape.size() > axis ? node.resultType().shape[axis] : kDynamic;
  Dim count = declared != kDynamic ? declared : node.integersIn(node.operands.size() - 1, 1)[0];
  return takeFirst(
      sortBy(node, node.calledComputation(), node.tensors(0, node.op.results.size()), axis), axis,
      count);
}

constexpr Rule kRules[] = {
    {"stablehlo.sort", sortOp},
    {"chlo.top_k", [](Node &node) { return topKOf(node, node.attributes.integer("k")); }},
    {"@mhlo.topk",
     [](Node &node) {
       return topKOf(node, node.attributes.dictionary("mhlo.attributes").integer("k"));
     }},
    {"@stablehlo.dynamic_top_k", [](Node &node) { return topKOf(node, node.integersIn(1, 1)[0]); }},
    {"@ApproxTopK", approximateTopK},
    {"@stablehlo.dynamic_approx_top_k", approximateTopK},
};

} // namespace

Rules sortRules() { return kRules; }

} // namespace tensmith::program
