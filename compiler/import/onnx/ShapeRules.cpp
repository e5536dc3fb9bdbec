// Ops that move elements to positions that depend only on shapes.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/onnx/AxisChoice.h"
#include "compiler/import/onnx/Rules.h"
#include "compiler/import/onnx/Sizes.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

Values rearrangeInput(Node &node, const View &view) {
  return {node.value(0).rearranged(node.builder, view)};
}

Values reshapeInput(Node &node, const Shape &shape) {
  const Value &x = node.value(0);
  requirePossible(node.builder, shape);
  return x.shape() == shape ? Values{x}
                            : rearrangeInput(node, reshapeView(node.builder, x.shape(), shape));
}

Values lowerIdentity(Node &node) { return {node.anyValue(0)}; }

/// A size worked out from shapes means itself, even when it is zero.
Shape resolveKnownTarget(Node &node, const Shape &from, bool zeroCopies) {
  Numbers target = node.integers(1);
  requirePossible(node.builder, Shape(target.size()));
  Shape shape;
  Axes inferred;
  for (const Number &entry : target) {
    size_t axis = shape.size();
    if (entry.value == -1)
      inferred.push_back(axis);
    bool copies = zeroCopies && entry.value == 0 && axis < from.size();
    shape.push_back(copies ? from[axis] : entry.value == -1 ? Dim(1) : node.size(entry));
  }
  if (inferred.size() > 1)
    node.fail("only one dimension can be -1, got {}", inferred.size());
  requirePossible(node.builder, shape);
  Dim all = product(from), others = product(shape);
  for (size_t axis : inferred)
    shape[axis] = exactDiv(all, others).value_or(floorDiv(all, max(others, 1)));
  return shape;
}

/// A kernel does the arithmetic, so that each size is one symbol. As expressions of the entries,
/// their product would have exponentially many terms.
Shape resolveTargetFromData(Node &node, const Shape &from, bool zeroCopies) {
  Builder &builder = node.builder;
  int64_t rank = node.integerCount(1);
  Tensor target = reshape(convert(node.tensor(1), ElementType::I64), {rank});
  Tensors sizes = builder.mapMany({}, [&](Indices) {
    Scalars entries;
    Scalar others = builder.valueOf(1);
    for (int64_t axis = 0; axis < rank; ++axis) {
      Scalar entry = target.at({axis});
      if (zeroCopies && axis < std::ssize(from))
        entry = select(entry == 0, builder.valueOf(from[axis]), entry);
      entries.push_back(entry);
      others = others * select(entry == -1, 1, entry);
    }
    for (Scalar &entry : entries)
      entry = select(entry == -1, builder.valueOf(product(from)) / others, entry);
    return entries;
  });
  Shape shape;
  for (Tensor size : sizes)
    shape.push_back(builder.readBack(size));
  return shape;
}

// In the target, -1 is inferred and 0 copies the input's dimension.
Values lowerReshape(Node &node) {
  const Value &target = node.value(1);
  bool isKnown = target.elements() || product(target.shape()) == 0;
  auto resolve = isKnown ? resolveKnownTarget : resolveTargetFromData;
  return reshapeInput(node, resolve(node, node.value(0).shape(), !node.flag("allowzero")));
}

Values lowerFlatten(Node &node) {
  const Shape &shape = node.value(0).shape();
  int64_t given = node.integer("axis", 1);
  size_t axis = given == std::ssize(shape) ? shape.size() : node.axis(given, shape.size());
  return reshapeInput(node, {product(takeFront(shape, axis)), product(dropFront(shape, axis))});
}

Values lowerSqueeze(Node &node) {
  const Shape &shape = node.value(0).shape();
  if (node.has(1) && !node.isConstant(1)) {
    size_t count = node.integerCount(1);
    if (count > shape.size())
      node.fail("cannot squeeze {} of {} axes", count, shape.size());
    AxisChoice choice(node, 1, shape.size());
    for (const Dim &size : choice.pick(shape, Shape(shape.size(), 1)))
      node.builder.requireEqual(size, 1, "cannot squeeze a dimension of {}", {size});
    return reshapeInput(node, choice.drop(shape, shape.size() - count));
  }
  Axes axes = node.axes(node.constantsFrom("axes", 1), shape.size());
  if (axes.empty())
    axes = axesOfSizeOne(node.builder, shape);
  return rearrangeInput(node, squeezeView(node.builder, shape, axes));
}

Values lowerUnsqueeze(Node &node) {
  const Shape &shape = node.value(0).shape();
  if (node.has(1) && !node.isConstant(1))
    return reshapeInput(node,
                        AxisChoice(node, 1, shape.size() + node.integerCount(1)).insertOnes(shape));
  std::vector<int64_t> axes = node.constantsFrom("axes", 1);
  return rearrangeInput(node, unsqueezeView(shape, node.axes(axes, shape.size() + axes.size())));
}

Values lowerTranspose(Node &node) {
  const Shape &shape = node.value(0).shape();
  Axes permutation = node.axes(node.integers("perm"), shape.size());
  if (permutation.empty()) {
    permutation = axisRange(0, shape.size());
    std::ranges::reverse(permutation);
  }
  if (permutation.size() != shape.size())
    node.fail("perm has {} axes, but the input has {}", permutation.size(), shape.size());
  return rearrangeInput(node, transposeView(shape, permutation));
}

Values lowerExpand(Node &node) {
  Shape shape = node.sizes(1);
  requirePossible(node.builder, shape);
  return rearrangeInput(node, broadcastView(node.builder, node.value(0).shape(), shape));
}

Values lowerTile(Node &node) {
  const Shape &shape = node.value(0).shape();
  Shape repeats = node.sizes(1);
  if (repeats.size() != shape.size())
    node.fail("there are {} repeats for {} axes", repeats.size(), shape.size());
  requirePossible(node.builder, repeats);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    requirePossible(node.builder, {shape[axis], repeats[axis]});
  return rearrangeInput(node, tileView(shape, repeats));
}

Values lowerConcat(Node &node) {
  Values pieces = node.values();
  return {concatenate(node.builder, pieces, node.axis(node.integer("axis"), pieces[0].rank()))};
}

Values lowerSplit(Node &node) {
  const Value &x = node.value(0);
  size_t axis = node.axis(node.integer("axis", 0), x.rank());
  Dim length = x.shape()[axis];
  std::vector<int64_t> listed = node.integers("split");
  Shape sizes = node.has(1) ? node.sizes(1) : Shape(listed.begin(), listed.end());
  int64_t count = std::ssize(node.proto.outputs);
  int64_t wanted = node.integer("num_outputs", sizes.empty() ? count : std::ssize(sizes));
  if (wanted != count || count == 0)
    node.fail("cannot split into {} pieces for {} outputs", wanted, count);
  if (sizes.empty()) {
    sizes.assign(count, ceilDiv(length, count));
    // Equal pieces keep their sizes simple, so only `num_outputs` allows a shorter last one.
    if (node.has("num_outputs"))
      sizes.back() = length - sizes.front() * (count - 1);
  }
  return split(node.builder, x, axis, sizes);
}

/// Whether a pixel's place in its block varies more slowly than its channel.
bool isBlockMajor(Node &node) { return node.choice<bool>("mode", {{"DCR", true}, {"CRD", false}}); }

Values lowerDepthToSpace(Node &node) {
  Tensor x = node.tensor(0);
  requireRank(x, 4, "the input");
  Dim block = node.positive("blocksize"), channels = floorDiv(x.dim(1), block * block);
  node.builder.require(-mod(x.dim(1), block * block), "cannot make blocks of {} from {} channels",
                       {block * block, x.dim(1)});
  auto source = [&, blockMajor = isBlockMajor(node)](Indices i) {
    Index place = mod(i[2], block) * block + mod(i[3], block);
    return Exprs{i[0], blockMajor ? place * channels + i[1] : i[1] * block * block + place,
                 floorDiv(i[2], block), floorDiv(i[3], block)};
  };
  return {rearrange(x, {{x.dim(0), channels, x.dim(2) * block, x.dim(3) * block}, source})};
}

Values lowerSpaceToDepth(Node &node) {
  Tensor x = node.tensor(0);
  requireRank(x, 4, "the input");
  Dim block = node.positive("blocksize");
  Dim rows = floorDiv(x.dim(2), block), columns = floorDiv(x.dim(3), block);
  Tensor blocks = reshape(x, {x.dim(0), x.dim(1), rows, block, columns, block});
  blocks = transpose(blocks, isBlockMajor(node) ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4});
  return {reshape(blocks, {x.dim(0), x.dim(1) * block * block, rows, columns})};
}

constexpr Rule kRules[] = {
    {"Concat", lowerConcat},
    {"DepthToSpace", lowerDepthToSpace},
    {"Expand", lowerExpand},
    {"Flatten", lowerFlatten},
    {"Identity", lowerIdentity},
    {"Reshape", lowerReshape},
    {"SpaceToDepth", lowerSpaceToDepth},
    {"Split", lowerSplit},
    {"Squeeze", lowerSqueeze},
    {"Tile", lowerTile},
    {"Transpose", lowerTranspose},
    {"Unsqueeze", lowerUnsqueeze},
};

} // namespace

Rules shapeRules() { return kRules; }

} // namespace tensmith::onnx
