// Ops that move elements to positions that depend only on shapes. Quantized elements move as they
// are stored.
#include "compiler/import/onnx/Sizes.h"
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"

#include <algorithm>
#include <numeric>

namespace tensmith::tflite {
namespace {

using enum ElementType;
using onnx::requirePossible;

Values rearrangeInput(const Node &node, const View &view) {
  return {node.value(0).rearranged(node.builder, view)};
}

Axes distinctAxes(const Node &node, const std::vector<int64_t> &given, size_t rank) {
  Axes axes;
  for (int64_t axis : given) {
    axes.push_back(node.axis(axis, rank));
    if (std::ranges::count(axes, axes.back()) > 1)
      node.fail("axis {} is listed twice", axis);
  }
  return axes;
}

void requireCount(const Node &node, size_t count, size_t expected, std::string_view what) {
  if (count != expected)
    node.fail("expected {} {}, got {}", expected, what, count);
}

/// One entry may be -1, which `rest` works out from the sizes, with `placeholder` in its place.
Shape inferOne(const Node &node, const Numbers &entries, int64_t placeholder,
               const std::function<Dim(const Shape &)> &rest) {
  Shape sizes;
  Axes inferred;
  for (const Number &entry : entries) {
    if (entry.value == -1)
      inferred.push_back(sizes.size());
    sizes.push_back(entry.value == -1 ? Dim(placeholder) : node.size(entry));
  }
  if (inferred.size() > 1)
    node.fail("only one size can be -1, got {}", inferred.size());
  for (size_t n : inferred)
    sizes[n] = rest(sizes);
  return sizes;
}

/// A kernel does the arithmetic, so that each size is one symbol.
Shape targetFromData(Tensor target, const Dim &total) {
  Builder &builder = target.builder();
  Tensors sizes = builder.mapMany({}, [&](Indices) {
    Scalars entries;
    Scalar others = builder.valueOf(1);
    for (int64_t axis = 0; axis < target.dim(0).constantTerm(); ++axis) {
      entries.push_back(convert(target.at({axis}), I64));
      others = others * abs(entries.back());
    }
    for (Scalar &entry : entries)
      entry = select(entry == -1, builder.valueOf(total) / others, entry);
    return entries;
  });
  Shape shape;
  for (Tensor size : sizes)
    shape.push_back(builder.readBack(size));
  return shape;
}

Shape reshapeTarget(const Node &node, const Dim &total) {
  Numbers entries;
  if (node.has(1) && node.value(1).rank() == 1) {
    std::optional<int64_t> rank = node.value(1).shape()[0].constant();
    if (!node.value(1).elements() && rank > 0 && rank <= int64_t{onnx::kMaxRank})
      return targetFromData(node.tensor(1), total);
    entries = node.integers(1);
  } else {
    for (int64_t entry : node.options.list<int32_t>(0))
      entries.push_back({entry});
    // Old converters wrote a scalar's shape so.
    if (entries.size() == 1 && entries[0].value == 0)
      entries.clear();
  }
  return inferOne(node, entries, 1, [&](const Shape &others) {
    requirePossible(node.builder, others);
    return quotientOf(total, product(others));
  });
}

Values lowerReshape(const Node &node) {
  Shape from = node.value(0).shape(), to = reshapeTarget(node, product(from));
  requirePossible(node.builder, to);
  return from == to ? Values{node.value(0)}
                    : rearrangeInput(node, reshapeView(node.builder, from, to));
}

Values lowerSqueeze(const Node &node) {
  Shape shape = node.value(0).shape();
  Axes axes = distinctAxes(node, node.options.list<int32_t, int64_t>(0), shape.size());
  if (axes.empty())
    axes = onnx::axesOfSizeOne(node.builder, shape);
  return rearrangeInput(node, squeezeView(node.builder, shape, axes));
}

Values lowerExpandDims(const Node &node) {
  Shape shape = node.value(0).shape();
  return rearrangeInput(node,
                        unsqueezeView(shape, {node.axis(node.constant(1), shape.size() + 1)}));
}

Values lowerTranspose(const Node &node) {
  Shape shape = node.value(0).shape();
  Axes permutation = distinctAxes(node, node.constants(1), shape.size());
  requireCount(node, permutation.size(), shape.size(), "axes");
  return rearrangeInput(node, transposeView(shape, permutation));
}

Values lowerReverse(const Node &node) {
  Value x = node.value(0);
  for (size_t axis : distinctAxes(node, node.constants(1), x.rank())) {
    Dim size = x.shape()[axis];
    x = x.rearranged(node.builder, sliceView(x.shape(), axis, {size - 1, size, -1}));
  }
  return {x};
}

Values lowerBroadcastTo(const Node &node) {
  Shape from = node.value(0).shape(), to = node.sizes(1);
  requireBroadcast(node.builder, from, to);
  return rearrangeInput(node, {to, [&](Indices i) { return broadcastIndices(from, to, i); }});
}

Values lowerTile(const Node &node) {
  Shape shape = node.value(0).shape(), repeats = node.sizes(1);
  requireCount(node, repeats.size(), shape.size(), "repeats");
  for (size_t axis = 0; axis < shape.size(); ++axis)
    requirePossible(node.builder, {shape[axis], repeats[axis]});
  return rearrangeInput(node, tileView(shape, repeats));
}

// Joining and splitting.

/// Only unsigned models join pieces of different scales.
Value onResultScale(const Node &node, size_t input) {
  if (!node.info(input).isQuantized() || !node.resultInfo().isQuantized())
    return node.value(input);
  Grid from = inputGrid(node, input), to = resultGrid(node);
  if (from.scale == to.scale && from.zeroPoint == to.zeroPoint)
    return node.value(input);
  float factor = from.scale * (1 / to.scale), offset = static_cast<float>(-from.zeroPoint) * factor;
  if (!node.isExact())
    return elementwise(centered(node, input),
                       [&](Scalar steps) { return to.placeNearest(convert(steps, F32) * factor); });
  return throughTable(node.tensor(input), to.type, [&](int64_t x) {
    return std::round(static_cast<float>(x) * factor + offset) + to.zeroPoint;
  });
}

Values lowerConcatenation(const Node &node) {
  enum { Axis, Activation };
  if (node.options.flag(Activation))
    node.fail("a fused activation is not supported");
  size_t axis = node.axis(node.options.scalar<int32_t>(Axis), node.value(0).rank());
  Values pieces;
  for (size_t n = 0; n < node.inputCount(); ++n)
    pieces.push_back(onResultScale(node, n));
  return {concatenate(node.builder, pieces, axis)};
}

Values lowerPack(const Node &node) {
  enum { Count, Axis };
  int64_t given = node.options.scalar<int32_t>(Axis);
  size_t axis = node.axis(given, node.value(0).rank() + 1);
  Values pieces = node.values();
  for (Value &piece : pieces)
    piece = piece.rearranged(node.builder,
                             unsqueezeView(piece.shape(), {node.axis(given, piece.rank() + 1)}));
  return {concatenate(node.builder, pieces, axis)};
}

Values lowerUnpack(const Node &node) {
  enum { Count, Axis };
  Value x = node.value(0);
  size_t axis = node.axis(node.options.scalar<int32_t>(Axis), x.rank());
  int64_t count = std::ssize(node.op.outputs);
  node.builder.requireEqual(x.shape()[axis], count, "cannot unpack {} elements into {} outputs",
                            {x.shape()[axis], count});
  Values pieces;
  for (int64_t n = 0; n < count; ++n)
    pieces.push_back(x.rearranged(node.builder, selectView(x.shape(), axis, n)));
  return pieces;
}

Values lowerSplit(const Node &node) {
  Value x = node.value(1);
  size_t axis = node.axis(node.constant(0), x.rank());
  int64_t count = node.positive(0, "the number of pieces");
  requireCount(node, node.op.outputs.size(), count, "outputs");
  return split(node.builder, x, axis, Shape(count, floorDiv(x.shape()[axis], count)));
}

Values lowerSplitV(const Node &node) {
  Value x = node.value(0);
  size_t axis = node.axis(node.constant(2), x.rank());
  Shape sizes = inferOne(node, node.integers(1), 0, [&](const Shape &others) {
    return std::accumulate(others.begin(), others.end(), x.shape()[axis], std::minus());
  });
  return split(node.builder, x, axis, sizes);
}

// Slices.

Values lowerSlice(const Node &node) {
  Shape shape = node.value(0).shape();
  Numbers starts = node.integers(1), counts = node.integers(2);
  requireCount(node, starts.size(), shape.size(), "starts");
  requireCount(node, counts.size(), shape.size(), "sizes");
  std::vector<Slice> slices;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // A size of -1 takes the rest.
    Expr start = starts[axis].value, rest = shape[axis] - start;
    Dim count = counts[axis].value + isNegative(counts[axis]) * (rest + 1);
    node.builder.require(min(min(start, count), rest - count),
                         "cannot take {} elements from position {} of {}",
                         {count, start, shape[axis]});
    slices.push_back({start, count.isConstant() || count == rest ? count : max(count, 0)});
  }
  return rearrangeInput(node, sliceView(slices));
}

/// Counted from the front, and clamped to where a slice with this step can start or stop.
Expr resolveBound(const Number &bound, int64_t step, const Dim &size) {
  if (bound.isConstant() && bound.value.constantTerm() >= INT32_MAX)
    return size - (step < 0);
  Expr position = bound.value + isNegative(bound) * size;
  if (!bound.isNonNegative())
    position = max(position, -(step < 0));
  return min(position, size - (step < 0));
}

Values lowerStridedSlice(const Node &node) {
  enum { OpenBegins, OpenEnds, Ellipses, NewAxes, Shrinks, EndsAreOffsets };
  Shape from = node.value(0).shape();
  Numbers begins = node.integers(1), ends = node.integers(2);
  std::vector<int64_t> steps = node.constants(3);
  requirePossible(node.builder, Shape(steps.size()));
  requireCount(node, begins.size(), steps.size(), "begins");
  requireCount(node, ends.size(), steps.size(), "ends");
  auto isSet = [&](Field mask, size_t n) { return node.options.scalar<uint32_t>(mask) >> n & 1; };
  size_t named = 0;
  for (size_t n = 0; n < steps.size(); ++n)
    named += !isSet(Ellipses, n) && !isSet(NewAxes, n);
  if (named > from.size())
    node.fail("cannot slice {} axes of {}", named, from.size());

  std::vector<Slice> slices;
  Axes shrunk, added;
  auto takeWhole = [&](size_t count) {
    for (; count > 0; --count)
      slices.push_back({0, from[slices.size()]});
  };
  size_t unnamed = from.size() - named;
  for (size_t n = 0; n < steps.size(); ++n) {
    if (isSet(Ellipses, n)) {
      takeWhole(std::exchange(unnamed, 0));
      continue;
    }
    if (isSet(NewAxes, n)) {
      added.push_back(slices.size() - shrunk.size() + added.size());
      continue;
    }
    int64_t step = steps[n];
    if (step == 0)
      node.fail("a step cannot be 0");
    Dim size = from[slices.size()];
    Expr front = step > 0 ? Expr(0) : size - 1, back = step > 0 ? size : Expr(-1);
    if (isSet(Shrinks, n)) {
      Index index = isSet(OpenBegins, n) ? front : begins[n].value + isNegative(begins[n]) * size;
      node.builder.require(min(index, size - 1 - index), "index {} is out of range for {} elements",
                           {begins[n].value, size});
      shrunk.push_back(slices.size());
      slices.push_back({index, 1});
      continue;
    }
    Expr first = isSet(OpenBegins, n) ? front : resolveBound(begins[n], step, size);
    Expr last = isSet(OpenEnds, n)                  ? back
                : node.options.flag(EndsAreOffsets) ? min(max(first + ends[n].value, -1), size)
                                                    : resolveBound(ends[n], step, size);
    Expr span = step > 0 ? last - first : first - last;
    slices.push_back({first, ceilDiv(max(span, 0), std::abs(step)), step});
  }
  takeWhole(unnamed);
  Value x = node.value(0).rearranged(node.builder, sliceView(slices));
  x = x.rearranged(node.builder, squeezeView(node.builder, x.shape(), shrunk));
  return {x.rearranged(node.builder, unsqueezeView(x.shape(), added))};
}

// Padding.

struct Margins {
  Shape before, after;
};

/// The input has a pair for each of `count` axes from `first` on.
Margins marginsOf(const Node &node, size_t input, size_t first, size_t count) {
  Numbers amounts = node.integers(input);
  requireCount(node, amounts.size(), 2 * count, "amounts");
  Margins margins{Shape(node.value(0).rank()), Shape(node.value(0).rank())};
  for (size_t n = 0; n < count; ++n) {
    margins.before[first + n] = node.size(amounts[2 * n]);
    margins.after[first + n] = node.size(amounts[2 * n + 1]);
  }
  return margins;
}

/// The real zero of the input, as `pad` takes it.
Tensor paddingValue(const Node &node) {
  if (!node.info(0).isQuantized() || inputGrid(node).zeroPoint == 0)
    return {};
  return full(node.builder, node.value(0).type(), {}, inputGrid(node).zeroPoint);
}

Values lowerPad(const Node &node) {
  auto [before, after] = marginsOf(node, 1, 0, node.value(0).rank());
  return {pad(node.stored(0), before, after, node.has(2) ? node.scalar(2) : paddingValue(node))};
}

Values lowerMirrorPad(const Node &node) {
  Tensor x = node.stored(0);
  Margins margins = marginsOf(node, 1, 0, x.rank());
  int64_t repeatsEdge = node.options.flag(0);
  Shape shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim widest = max(margins.before[axis], margins.after[axis]);
    node.builder.require(max(shape[axis] - 1 + repeatsEdge - widest, -widest),
                         "cannot mirror {} of {} elements", {widest, shape[axis]});
    shape[axis] += margins.before[axis] + margins.after[axis];
  }
  return rearrangeInput(node, {shape, [&](Exprs i) {
                                 for (size_t axis = 0; axis < i.size(); ++axis) {
                                   if (shape[axis] == x.dim(axis))
                                     continue;
                                   Index at = i[axis] - margins.before[axis];
                                   at = max(at, -at - repeatsEdge);
                                   i[axis] = min(at, 2 * x.dim(axis) - 2 + repeatsEdge - at);
                                 }
                                 return i;
                               }});
}

/// Puts `steps[axis] - 1` copies of `value` between neighbours.
Tensor dilate(const Node &node, const std::vector<int64_t> &steps, Tensor value) {
  Tensor x = node.stored(0);
  requireCount(node, steps.size(), x.rank(), "dilations");
  Shape shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (steps[axis] < 1)
      node.fail("a dilation must be positive, got {}", steps[axis]);
    requirePossible(node.builder, {shape[axis], steps[axis]});
    shape[axis] = max((shape[axis] - 1) * steps[axis] + 1, 0);
  }
  return node.builder.map(shape, [&](Exprs i) {
    Exprs guards;
    for (size_t axis = 0; axis < i.size(); ++axis) {
      guards.push_back(-mod(i[axis], steps[axis]));
      i[axis] = floorDiv(i[axis], steps[axis]);
    }
    return select(node.builder.holds(guards), x.at(i), value.at({}));
  });
}

Values lowerStablehloPad(const Node &node) {
  enum { Before, After, Between };
  auto amounts = [&](Field field) {
    std::vector<int64_t> list = node.options.list<int64_t>(field);
    requireCount(node, list.size(), node.value(0).rank(), "amounts");
    for (int64_t &amount : list)
      amount = std::clamp(amount, INT64_MIN / 4, INT64_MAX / 4) + (field == Between);
    return list;
  };
  std::vector<int64_t> before = amounts(Before), after = amounts(After);
  return {pad(dilate(node, amounts(Between), node.scalar(1)), {before.begin(), before.end()},
              {after.begin(), after.end()}, node.scalar(1))};
}

// Blocks of space, moved to and from the channels or the batch.

Values lowerSpaceToDepth(const Node &node) {
  Tensor x = node.stored(0);
  requireRank(x, 4, "the input");
  Dim block = node.positive(0, "the block size");
  Dim rows = floorDiv(x.dim(1), block), columns = floorDiv(x.dim(2), block);
  x = transpose(reshape(x, {x.dim(0), rows, block, columns, block, x.dim(3)}), {0, 1, 3, 2, 4, 5});
  return {reshape(x, {x.dim(0), rows, columns, block * block * x.dim(5)})};
}

Values lowerDepthToSpace(const Node &node) {
  Tensor x = node.stored(0);
  requireRank(x, 4, "the input");
  Dim block = node.positive(0, "the block size"), channels = floorDiv(x.dim(3), block * block);
  x = transpose(reshape(x, join(takeFront(x.shape(), 3), {block, block, channels})),
                {0, 1, 3, 2, 4, 5});
  return {reshape(x, {x.dim(0), x.dim(1) * block, x.dim(3) * block, channels})};
}

Shape blockOf(const Node &node) {
  std::vector<int64_t> sizes = node.constants(1);
  requireMinRank(node.stored(0), sizes.size() + 1, "the input");
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 1; }))
    node.fail("a block's sizes must be positive");
  Shape block(sizes.begin(), sizes.end());
  requirePossible(node.builder, block);
  return block;
}

Values lowerSpaceToBatch(const Node &node) {
  Shape block = blockOf(node);
  auto [before, after] = marginsOf(node, 2, 1, block.size());
  Tensor x = pad(node.stored(0), before, after, paddingValue(node));
  Shape shape = replaceAt(x.shape(), 0, x.dim(0) * product(block));
  for (size_t n = 0; n < block.size(); ++n) {
    node.builder.require(-mod(shape[1 + n], block[n]), "cannot make blocks of {} from {} elements",
                         {block[n], shape[1 + n]});
    shape[1 + n] = floorDiv(shape[1 + n], block[n]);
  }
  return {rearrange(x, {shape, [&](Exprs i) {
                          Exprs place = delinearize(i[0], join(block, {x.dim(0)}));
                          for (size_t n = 0; n < block.size(); ++n)
                            i[1 + n] = i[1 + n] * block[n] + place[n];
                          return replaceAt(i, 0, place.back());
                        }})};
}

Values lowerBatchToSpace(const Node &node) {
  Shape block = blockOf(node), shape = node.value(0).shape();
  Margins crops = marginsOf(node, 2, 1, block.size());
  node.builder.require(-mod(shape[0], product(block)),
                       "cannot make blocks of {} from a batch of {}", {product(block), shape[0]});
  shape[0] = floorDiv(shape[0], product(block));
  for (size_t n = 1; n <= block.size(); ++n)
    shape[n] = node.size({shape[n] * block[n - 1] - crops.before[n] - crops.after[n]});
  return rearrangeInput(node, {shape, [&](Exprs i) {
                                 Exprs place;
                                 for (size_t n = 1; n <= block.size(); ++n) {
                                   place.push_back(mod(i[n] + crops.before[n], block[n - 1]));
                                   i[n] = floorDiv(i[n] + crops.before[n], block[n - 1]);
                                 }
                                 return replaceAt(i, 0, linearize(place, block) * shape[0] + i[0]);
                               }});
}

constexpr Rule kRules[] = {
    {"BATCH_TO_SPACE_ND", lowerBatchToSpace},
    {"BROADCAST_TO", lowerBroadcastTo},
    {"CONCATENATION", lowerConcatenation},
    {"DEPTH_TO_SPACE", lowerDepthToSpace},
    {"DILATE",
     [](const Node &node) { return Values{dilate(node, node.constants(1), node.scalar(2))}; }},
    {"EXPAND_DIMS", lowerExpandDims},
    {"MIRROR_PAD", lowerMirrorPad},
    {"PACK", lowerPack},
    {"PAD", lowerPad},
    {"PADV2", lowerPad},
    {"RESHAPE", lowerReshape},
    {"REVERSE_V2", lowerReverse},
    {"SLICE", lowerSlice},
    {"SPACE_TO_BATCH_ND", lowerSpaceToBatch},
    {"SPACE_TO_DEPTH", lowerSpaceToDepth},
    {"SPLIT", lowerSplit},
    {"SPLIT_V", lowerSplitV},
    {"SQUEEZE", lowerSqueeze},
    {"STABLEHLO_PAD", lowerStablehloPad},
    {"STRIDED_SLICE", lowerStridedSlice},
    {"TILE", lowerTile},
    {"TRANSPOSE", lowerTranspose},
    {"UNPACK", lowerUnpack},
};

} // namespace

Rules shapeRules() { return kRules; }

} // namespace tensmith::tflite
