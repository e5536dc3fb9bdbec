// Products of matrices, and convolutions.
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/MatMul.h"
#include "compiler/import/program/Rules.h"
#include "compiler/import/stablehlo/rules/SlidingWindow.h"

namespace tensmith::program {
namespace {

using Product = std::function<Tensor(Tensor lhs, Tensor rhs, ElementType accumulator)>;

bool hasOneByteScale(const Element &element) {
  return element.quantized && !element.quantized->axis && element.format->bits <= 8;
}

/// Two quantized operands multiply as integers, and only their sums are scaled.
Value integerProduct(const Node &node, const Product &multiply) {
  double scale = 1;
  Tensors centered;
  for (const Value &operand : node.tensors(0, 2)) {
    const QuantizedType &type = *operand.element.quantized;
    scale *= type.scales[0];
    centered.push_back(elementwise(operand.parts[0], [&](Scalar stored) {
      return convert(stored, ElementType::I32) - type.zeroPoints[0];
    }));
  }
  Tensor sums = multiply(centered[0], centered[1], ElementType::I32);
  return Value::of(
      elementwise(sums, [&](Scalar sum) { return convert(sum, ElementType::F32) * scale; }));
}

Value productOfParts(const Node &node, const Product &multiply) {
  Value lhs = expressed(node.tensor(0)), rhs = expressed(node.tensor(1));
  if (lhs.element.isComplex != rhs.element.isComplex)
    requireSameElement(lhs, rhs);
  ElementType accumulator = computeTypeOf(node.resultElement());
  ElementType operandType = lhs.element.storage();
  if (isFloat(operandType) &&
      (!isFloat(accumulator) || storageBytes(operandType) > storageBytes(accumulator)))
    accumulator = operandType;
  auto times = [&](size_t a, size_t b) {
    return multiply(lhs.parts[a], rhs.parts[b], widened(accumulator));
  };
  if (!lhs.element.isComplex)
    return Value::of(times(0, 0));
  Tensors products = {times(0, 0), times(1, 1), times(0, 1), times(1, 0)};
  return Value::of({&formatOf(products[0].type()), true},
                   {elementwise(products[0], products[1], std::minus<>()),
                    elementwise(products[2], products[3], std::plus<>())});
}

/// Applies a product of real tensors to the first two operands, whatever their types.
Values applyProduct(const Node &node, const Product &multiply) {
  bool asIntegers =
      hasOneByteScale(node.tensor(0).element) && hasOneByteScale(node.tensor(1).element);
  return {convert(asIntegers ? integerProduct(node, multiply) : productOfParts(node, multiply),
                  node.resultElement())};
}

/// One operand's share of a `dot_general`.
struct DotSide {
  DotSide(Shape operandShape, Axes batchAxes, Axes summedAxes)
      : shape(std::move(operandShape)), batch(std::move(batchAxes)), summed(std::move(summedAxes)),
        paired(batch) {
    paired.insert(paired.end(), summed.begin(), summed.end());
    requireDistinct(paired, "the batching and the contracting axes");
  }
  DotSide(const Node &node, size_t operand, std::string_view side)
      : DotSide(node.tensor(operand).shape(),
                node.axes(fmt::format("{}_batching_dimensions", side), node.tensor(operand).rank()),
                node.axes(fmt::format("{}_contracting_dimensions", side),
                          node.tensor(operand).rank())) {}

  Shape freeShape() const { return dropAxes(shape, paired); }
  /// The free indices start at `i[firstFree]`.
  Exprs position(Indices i, size_t firstFree, Indices k) const {
    return mergeAxes(takeFront(dropFront(i, firstFree), shape.size() - paired.size()),
                     join(takeFront(i, batch.size()), k), paired);
  }

  Shape shape;
  Axes batch, summed, paired;
};

void requirePaired(Builder &builder, const DotSide &lhs, const DotSide &rhs) {
  if (lhs.batch.size() != rhs.batch.size() || lhs.summed.size() != rhs.summed.size())
    fail("the operands must have as many batching and contracting axes as each other");
  for (size_t n = 0; n < lhs.paired.size(); ++n) {
    const Dim &a = lhs.shape[lhs.paired[n]], &b = rhs.shape[rhs.paired[n]];
    builder.requireEqual(a, b,
                         n < lhs.batch.size() ? "batching dimensions must match, got {} and {}"
                                              : "contracting dimensions must match, got {} and {}",
                         {a, b});
  }
}

Values dotOf(const Node &node, const DotSide &lhs, const DotSide &rhs) {
  requirePaired(node.builder, lhs, rhs);
  Shape front = join(pickAxes(lhs.shape, lhs.batch), lhs.freeShape());
  return applyProduct(node, [&](Tensor a, Tensor b, ElementType accumulator) {
    return node.builder.contract(
        join(front, rhs.freeShape()), pickAxes(lhs.shape, lhs.summed), accumulator,
        [&](Indices i, Indices k) { return a.at(lhs.position(i, lhs.batch.size(), k)); },
        [&](Indices i, Indices k) { return b.at(rhs.position(i, front.size(), k)); });
  });
}

Values dot(Node &node) {
  const Value &a = node.tensor(0), &b = node.tensor(1);
  requireMinRank(a.parts[0], 1, "each operand");
  requireMinRank(b.parts[0], 1, "each operand");
  return dotOf(node, {a.shape(), {}, {a.rank() - 1}}, {b.shape(), {}, {0}});
}

Values einsumOp(Node &node) {
  Tensors operands = flatten(node.tensors(0));
  if (operands.size() != node.operands.size() || !node.tensor(0).element.isPlain())
    fail("the op does not take {}", node.tensor(0).element.str());
  return {convert(Value::of(einsum(node.attributes.text("einsum_config"), operands)),
                  node.resultElement())};
}

/// Consecutive runs along one axis of the left operand form groups. If that axis is free, each
/// group has its own right operand; if it is summed, its own result.
Values raggedDot(Node &node) {
  Builder &builder = node.builder;
  DotSide lhs(node, 0, "lhs"), rhs(node, 1, "rhs");
  requirePaired(builder, lhs, rhs);
  node.sizes("lhs_ragged_dimensions", 1);
  size_t ragged = node.axes("lhs_ragged_dimensions", lhs.shape.size())[0];
  if (std::ranges::count(lhs.batch, ragged) > 0)
    return dotOf(node, lhs, rhs);
  bool isSummed = std::ranges::count(lhs.summed, ragged) > 0;
  node.sizes("rhs_group_dimensions", !isSummed);
  Tensor sizes = node.tensor(2).parts[0];
  requireInteger(sizes, "the group sizes");
  requireMinRank(sizes, 1, "the group sizes");
  size_t last = sizes.rank() - 1;
  Dim groups = sizes.dim(last);
  requireShape(
      sizes,
      join(takeFront(pickAxes(lhs.shape, lhs.batch), std::min(last, lhs.batch.size())), {groups}),
      "the group sizes");
  Tensor ends = builder.scan(
      sizes.shape(), last,
      [&](Indices i) { return Scalars{convert(sizes.at(i), ElementType::I64)}; },
      [](const Scalars &a, const Scalars &b) { return Scalars{a[0] + b[0]}; })[0];
  if (!isSummed) {
    size_t axis = node.axes("rhs_group_dimensions", rhs.shape.size())[0];
    builder.requireEqual(rhs.shape[axis], groups, "there are {} groups, but {} sizes",
                         {rhs.shape[axis], groups});
    rhs.summed.push_back(axis);
    rhs = DotSide(rhs.shape, rhs.batch, rhs.summed);
  }
  Shape front = join(pickAxes(lhs.shape, lhs.batch), lhs.freeShape());
  Shape shape = join(front, rhs.freeShape()), over = pickAxes(lhs.shape, lhs.summed);
  // The group is the last index of the result or of the sum.
  (isSummed ? shape : over).push_back(groups);
  return applyProduct(node, [&](Tensor a, Tensor b, ElementType accumulator) {
    auto masked = [&](Indices i, Indices k) {
      Exprs position = lhs.position(i, lhs.batch.size(), takeFront(k, lhs.summed.size()));
      Exprs group = join(takeFront(i, last), {isSummed ? i.back() : k.back()});
      Scalar left = ends.at(group) - builder.valueOf(position[ragged]);
      return select((left > 0) & (left <= convert(sizes.at(group), ElementType::I64)),
                    a.at(position), 0);
    };
    Tensor sums = builder.contract(shape, over, accumulator, masked, [&](Indices i, Indices k) {
      return b.at(rhs.position(i, front.size(), k));
    });
    Axes order = axisRange(0, shape.size());
    std::rotate(order.begin(), order.end() - isSummed, order.end());
    return transpose(sums, order);
  });
}

/// The roles of a tensor's axes in a convolution.
struct Layout {
  Layout(const Node &node, size_t rank, std::string_view tensor, std::string_view outerRole,
         std::string_view featureRole)
      : outer(node.axis(fmt::format("{}_{}_dimension", tensor, outerRole), rank)),
        feature(node.axis(fmt::format("{}_{}_dimension", tensor, featureRole), rank)),
        spatial(node.axes(fmt::format("{}_spatial_dimensions", tensor), rank)),
        all{outer, feature} {
    all.insert(all.end(), spatial.begin(), spatial.end());
    requireDistinct(all, fmt::format("the layout of the {}", tensor));
    if (all.size() != rank)
      fail("the layout of the {} has {} axes, but its rank is {}", tensor, all.size(), rank);
  }
  Exprs arrange(const Expr &outerPart, const Expr &featurePart, const Exprs &spatialPart) const {
    return mergeAxes({}, join({outerPart, featurePart}, spatialPart), all);
  }

  /// The batch; or, in the kernel, the result's feature.
  size_t outer, feature;
  Axes spatial, all;
};

Values convolve(Node &node, const Exprs &padding) {
  Builder &builder = node.builder;
  const Value &x = node.tensor(0), &weights = node.tensor(1);
  requireRank(weights.parts[0], x.rank(), "the kernel");
  Layout input(node, x.rank(), "input", "batch", "feature");
  Layout kernel(node, x.rank(), "kernel", "output_feature", "input_feature");
  Layout output(node, x.rank(), "output", "batch", "feature");
  size_t spatialRank = input.spatial.size();
  // JAX has written more strides than axes.
  std::vector<int64_t> given = node.attributes.integers("window_strides");
  Exprs strides(given.begin(), given.end());
  strides.resize(spatialRank, 1);
  SlidingWindow window(builder, pickAxes(x.shape(), input.spatial),
                       {pickAxes(weights.shape(), kernel.spatial), strides,
                        node.sizes("lhs_dilation", spatialRank, 1),
                        node.sizes("rhs_dilation", spatialRank, 1), padding});
  Exprs reversed = node.sizes("window_reversal", spatialRank, 0);

  int64_t featureGroups = node.attributes.integer("feature_group_count", 1);
  int64_t batchGroups = node.attributes.integer("batch_group_count", 1);
  if (std::min(featureGroups, batchGroups) != 1)
    fail("one group count must be 1 and the other positive, got {} and {}", featureGroups,
         batchGroups);
  int64_t groups = featureGroups * batchGroups;
  auto split = [&](const Dim &size, int64_t count) {
    builder.require(-mod(size, count), "cannot split a dimension of {} into {} groups",
                    {size, count});
    return floorDiv(size, count);
  };
  Dim batch = split(x.dim(input.outer), batchGroups), depth = weights.dim(kernel.feature);
  Dim width = split(weights.dim(kernel.outer), groups);
  builder.requireEqual(x.dim(input.feature), depth * featureGroups,
                       "the input has {} features, but the kernel takes {}",
                       {x.dim(input.feature), depth * featureGroups});

  // The contraction has the result's axes, with the group, if any, before the feature.
  Shape shape = output.arrange(batch, width, window.output);
  if (groups > 1)
    shape = insertAt(shape, output.feature, groups);
  auto groupOf = [&](Indices i) { return groups > 1 ? i[output.feature] : Index(0); };
  auto withinGroup = [&](Indices i) { return groups > 1 ? dropAxes(i, {output.feature}) : i; };
  return applyProduct(node, [&](Tensor a, Tensor b, ElementType accumulator) {
    auto readInput = [&](Indices i, Indices k) {
      Exprs at = withinGroup(i);
      WindowTap tap = window.locate(pickAxes(at, output.spatial), dropFront(k, 1));
      return a.atIf(input.arrange(at[output.outer] + (batchGroups > 1 ? groupOf(i) * batch : 0),
                                  k[0] + (featureGroups > 1 ? groupOf(i) * depth : 0),
                                  tap.position),
                    tap.guards);
    };
    auto readWeight = [&](Indices i, Indices k) {
      Exprs tap = dropFront(k, 1);
      for (size_t n = 0; n < spatialRank; ++n)
        if (reversed[n] != Expr(0))
          tap[n] = window.taps[n] - 1 - tap[n];
      return b.at(kernel.arrange(groupOf(i) * width + withinGroup(i)[output.feature], k[0], tap));
    };
    return reshape(
        builder.contract(shape, join({depth}, window.taps), accumulator, readInput, readWeight),
        output.arrange(batch, width * groups, window.output));
  });
}

size_t paddingCount(const Node &node) {
  requireMinRank(node.tensor(0).parts[0], 2, "the input");
  return 2 * (node.tensor(0).rank() - 2);
}

constexpr Rule kRules[] = {
    {"stablehlo.dot_general",
     [](Node &node) { return dotOf(node, {node, 0, "lhs"}, {node, 1, "rhs"}); }},
    {"stablehlo.dot", dot},
    {"stablehlo.einsum", einsumOp},
    {"stablehlo.unary_einsum", einsumOp},
    {"chlo.ragged_dot", raggedDot},
    {"stablehlo.convolution",
     [](Node &node) { return convolve(node, node.sizes("padding", paddingCount(node), 0)); }},
    {"stablehlo.dynamic_conv",
     [](Node &node) {
       return convolve(node, node.integersIn(2, paddingCount(node), Node::AnySign));
     }},
};

} // namespace

Rules contractionRules() { return kRules; }

} // namespace tensmith::program
