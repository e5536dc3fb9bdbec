// Ops that combine the elements along axes.
#include "compiler/builder/Fourier.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Sizes.h"
#include "compiler/import/tflite/Complex.h"
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

/// An axis may be listed twice.
Axes axesOf(const Node &node) {
  std::set<size_t> axes;
  if (size_t rank = node.value(0).rank())
    for (int64_t axis : node.constants(1))
      axes.insert(node.axis(axis, rank));
  return {axes.begin(), axes.end()};
}

Values withKeptAxes(const Node &node, const Value &reduced) {
  constexpr Field kKeepsAxes = 0;
  if (!node.options.flag(kKeepsAxes))
    return {reduced};
  return {reduced.rearranged(node.builder, unsqueezeView(reduced.shape(), axesOf(node)))};
}

template <Reduction reduction, onnx::Fold fold>
Values lowerReduction(const Node &node) {
  Axes axes = axesOf(node);
  if (axes.size() == node.value(0).rank())
    if (std::optional<Value> known = onnx::foldAll(node.value(0), fold))
      return withKeptAxes(node, *known);
  // A quantized extreme has the input's scale.
  if (reduction == Reduction::Max || reduction == Reduction::Min)
    return withKeptAxes(node, reduce(node.tensor(0), axes, reduction));
  return withKeptAxes(node, finish(node, reduce(real(node, 0), axes, reduction)));
}

Values lowerMean(const Node &node) {
  return withKeptAxes(node, finish(node, mean(real(node, 0), axesOf(node))));
}

Multiplier rescaling(const Node &node) {
  return Multiplier::of(double(inputGrid(node).scale) / resultGrid(node).scale);
}

Values sumExactly(const Node &node) {
  Tensor sums = reduce(centered(node, 0), axesOf(node), Reduction::Sum);
  return withKeptAxes(node, elementwise(sums, [&](Scalar sum) {
                        return resultGrid(node).place(scaleBy(sum, rescaling(node)));
                      }));
}

// The count goes into the multiplier, whose mantissa is rounded down.
Values meanExactly(const Node &node) {
  Axes axes = axesOf(node);
  Multiplier multiplier = rescaling(node);
  Dim elements = product(pickAxes(node.value(0).shape(), axes));
  Tensor sums = reduce(centered(node, 0), axes, Reduction::Sum);
  return withKeptAxes(
      node, elementwise(sums, [&](Scalar sum) {
        Scalar count = node.builder.valueOf(max(elements, 1));
        Scalar bits = minimum(31 - leadingZeros(convert(count, I32)), 31 + multiplier.exponent);
        Scalar mantissa = (multiplier.mantissa << convert(bits, I64)) / count;
        return resultGrid(node).place(scaleBy(sum, mantissa, multiplier.exponent - bits));
      }));
}

template <Order order>
Values lowerArgFirst(const Node &node) {
  Tensor x = node.tensor(0);
  return {convert(argFirst(x, node.axis(node.constant(1), x.rank()), order), node.resultType())};
}

Values lowerCumSum(const Node &node) {
  enum { IsExclusive, IsReversed };
  Tensor x = real(node, 0);
  size_t axis = node.axis(node.constant(1), x.rank());
  auto directed = [&](Tensor y) { return node.options.flag(IsReversed) ? reverse(y, axis) : y; };
  x = cumulative(directed(x), axis, Reduction::Sum);
  if (Shape none(x.rank()); node.options.flag(IsExclusive))
    x = pad(x, replaceAt(none, axis, 1), replaceAt(none, axis, -1));
  return {finish(node, directed(x))};
}

Values lowerTopK(const Node &node) {
  Tensor x = node.tensor(0);
  Tensors top = topK(x, node.axis(-1, x.rank()), node.size(node.integer(1)), Order::Descending);
  return {top[0], convert(top[1], node.resultType(1))};
}

/// Over the last two axes, which are first cropped or padded to the given lengths.
Values lowerRealFourier(const Node &node) {
  Tensor x = node.tensor(0);
  requireType(x, F32, "the input");
  requireMinRank(x, 2, "the input");
  std::vector<int64_t> lengths = node.constants(1);
  if (lengths.size() != 2 || lengths[0] < 1 || lengths[1] < 1)
    node.fail("there must be 2 positive lengths");
  size_t row = x.rank() - 2;
  x = pad(x, Shape(x.rank()),
          join(Shape(row), {lengths[0] - x.dim(row), lengths[1] - x.dim(row + 1)}));
  ComplexTensor z = fourierTransform({x, full(node.builder, F32, x.shape(), 0)}, row + 1, -1);
  Slice half = {0, lengths[1] / 2 + 1};
  z = fourierTransform({slice(z.re, row + 1, half), slice(z.im, row + 1, half)}, row, -1);
  return {elementwise(z.re, z.im, complexOf)};
}

/// The leading axes of the data are those of the ids. An id out of range is skipped.
Values reduceSegments(const Node &node, const Dim &count, Reduction reduction) {
  Builder &builder = node.builder;
  Tensor x = node.tensor(0), ids = node.tensor(1);
  requireInteger(ids, "the segment ids");
  requireMinRank(x, ids.rank(), "the data");
  requireShape(ids, takeFront(x.shape(), ids.rank()), "the segment ids");
  Tensor empty = builder.map(join({count}, dropFront(x.shape(), ids.rank())), [&](Indices) {
    Scalar identity = identityOf(reduction, builder, x.type());
    constexpr double kLargest = std::numeric_limits<float>::max();
    return x.type() == F32 ? clamp(identity, -kLargest, kLargest) : identity;
  });
  auto update = [&](Indices i) {
    Index segment = builder.indexFrom(ids.at(takeFront(i, ids.rank())));
    return Builder::Update{join({segment}, dropFront(i, ids.rank())), {x.at(i)}};
  };
  return {builder.scatter({empty}, x.shape(), update, [&](const Scalars &a, const Scalars &b) {
    return Scalars{combine(reduction, a[0], b[0])};
  })[0]};
}

Values lowerSegmentSum(const Node &node) {
  Tensor ids = node.tensor(1);
  requireRank(ids, 1, "the segment ids");
  Tensor count = elementwise(reduce(convert(ids, I32), {0}, Reduction::Max),
                             [](Scalar last) { return last + 1; });
  return reduceSegments(node, node.builder.readBack(count), Reduction::Sum);
}

template <Reduction reduction>
Values lowerUnsortedSegments(const Node &node) {
  return reduceSegments(node, node.size(node.integer(2)), reduction);
}

constexpr Rule kRules[] = {
    {"ARG_MAX", lowerArgFirst<Order::Descending>},
    {"ARG_MIN", lowerArgFirst<Order::Ascending>},
    {"CUMSUM", lowerCumSum},
    {"MEAN", lowerMean, meanExactly},
    {"REDUCE_ALL", lowerReduction<Reduction::Min, onnx::foldMin>},
    {"REDUCE_ANY", lowerReduction<Reduction::Max, onnx::foldMax>},
    {"REDUCE_MAX", lowerReduction<Reduction::Max, onnx::foldMax>},
    {"REDUCE_MIN", lowerReduction<Reduction::Min, onnx::foldMin>},
    {"REDUCE_PROD", lowerReduction<Reduction::Product, onnx::foldMultiply>},
    {"RFFT2D", lowerRealFourier},
    {"SEGMENT_SUM", lowerSegmentSum},
    {"SUM", lowerReduction<Reduction::Sum, onnx::foldAdd>, sumExactly},
    {"TOPK_V2", lowerTopK},
    {"UNSORTED_SEGMENT_MAX", lowerUnsortedSegments<Reduction::Max>},
    {"UNSORTED_SEGMENT_MIN", lowerUnsortedSegments<Reduction::Min>},
    {"UNSORTED_SEGMENT_PROD", lowerUnsortedSegments<Reduction::Product>},
    {"UNSORTED_SEGMENT_SUM", lowerUnsortedSegments<Reduction::Sum>},
};

} // namespace

Rules reductionRules() { return kRules; }

} // namespace tensmith::tflite
