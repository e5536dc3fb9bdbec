// Convolutions and pools.
#include "compiler/import/onnx/WindowRules.h"

#include "compiler/builder/Convolution.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Pooling.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/builder/Warping.h"
#include "compiler/import/onnx/Rules.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

enum class Padding : uint8_t { Explicit, None, SameUpper, SameLower };

Padding paddingOf(Node &node) {
  if (node.text("auto_pad", "").empty())
    return Padding::Explicit;
  return node.choice<Padding>("auto_pad", {{"NOTSET", Padding::Explicit},
                                           {"VALID", Padding::None},
                                           {"SAME_UPPER", Padding::SameUpper},
                                           {"SAME_LOWER", Padding::SameLower}});
}

bool isSame(Padding padding) {
  return padding == Padding::SameUpper || padding == Padding::SameLower;
}

/// `count` values of at least `least`, which is also their default.
std::vector<int64_t> perAxis(Node &node, Name attribute, size_t count, int64_t least) {
  std::vector<int64_t> values = node.integers(attribute);
  if (values.empty())
    values.assign(count, least);
  if (values.size() != count)
    node.fail("attribute {:?} must have {} values, got {}", attribute, count, values.size());
  for (int64_t value : values)
    if (value < least || value > INT32_MAX)
      node.fail("attribute {:?} must have values from {} to {}, got {}", attribute, least,
                INT32_MAX, value);
  return values;
}

/// All but the size of the result.
Window describeWindow(Node &node, const Shape &taps) {
  size_t rank = taps.size();
  std::vector<int64_t> strides = perAxis(node, "strides", rank, 1);
  std::vector<int64_t> dilations = perAxis(node, "dilations", rank, 1);
  std::vector<int64_t> pads = perAxis(node, "pads", 2 * rank, 0);
  if (paddingOf(node) != Padding::Explicit)
    std::ranges::fill(pads, 0);
  Window window;
  for (size_t n = 0; n < rank; ++n) {
    node.builder.require(taps[n] - 1, "the kernel is empty");
    window.push_back({taps[n], strides[n], dilations[n], pads[n], pads[rank + n]});
  }
  return window;
}

Window slideOver(Node &node, Tensor x, const Shape &taps, bool partial) {
  Window window = describeWindow(node, taps);
  Padding padding = paddingOf(node);
  for (size_t n = 0; n < window.size(); ++n) {
    if (isSame(padding))
      window[n].fitSame(x.dim(2 + n), padding == Padding::SameLower);
    else
      window[n].fit(node.builder, x.dim(2 + n), partial && padding == Padding::Explicit);
  }
  return window;
}

Shape kernelShape(Node &node, Tensor x) {
  std::vector<int64_t> sizes = perAxis(node, "kernel_shape", x.rank() - 2, 1);
  return {sizes.begin(), sizes.end()};
}

Shape tapsOfWeights(Node &node, Tensor x, Tensor weights) {
  requireMinRank(x, 3, "the input");
  requireRank(weights, x.rank(), "the weights");
  if (!node.integers("kernel_shape").empty())
    requireShape(weights, join(takeFront(weights.shape(), 2), kernelShape(node, x)), "the weights");
  return dropFront(weights.shape(), 2);
}

Values lowerConv(Node &node) {
  return {convolve(node, node.tensor(0), node.tensor(1), node.optionalTensor(2))};
}

Values lowerConvTranspose(Node &node) {
  Tensor x = node.tensor(0), weights = node.tensor(1);
  Window window = describeWindow(node, tapsOfWeights(node, x, weights));
  size_t rank = window.size();
  Padding padding = paddingOf(node);
  std::vector<int64_t> extra = perAxis(node, "output_padding", rank, 0), sizes;
  // Some exporters include the batch and channel.
  if (size_t count = node.integers("output_shape").size())
    sizes = perAxis(node, "output_shape", count == rank + 2 ? count : rank, 0);
  for (size_t n = 0; n < rank; ++n) {
    WindowAxis &axis = window[n];
    Dim whole = (x.dim(2 + n) - 1) * axis.stride + axis.extent() + extra[n];
    if (sizes.empty() && !isSame(padding)) {
      axis.output = whole - axis.padBefore - axis.padAfter;
      continue;
    }
    axis.output = sizes.empty() ? x.dim(2 + n) * axis.stride : sizes[sizes.size() - rank + n];
    axis.splitPadding(max(whole - axis.output, 0), padding != Padding::SameUpper);
  }
  return {
      transposedConvolution(x, weights, node.optionalTensor(2), window, node.positive("group", 1))};
}

Values lowerDeformConv(Node &node) {
  Tensor x = node.tensor(0), weights = node.tensor(1);
  Window window = slideOver(node, x, tapsOfWeights(node, x, weights), /*partial=*/false);
  Deformation deformation{node.tensor(2), node.optionalTensor(4), node.positive("offset_group", 1)};
  return {deformableConvolution(x, weights, node.optionalTensor(3), window,
                                node.positive("group", 1), deformation)};
}

Values lowerCol2Im(Node &node) {
  Shape image = node.sizes(1), block = node.sizes(2);
  if (image.size() != block.size())
    node.fail("the image has {} axes, but the block has {}", image.size(), block.size());
  requirePossible(node.builder, image);
  for (Dim &size : block) {
    node.builder.require(size - 1, "the block is empty");
    size = max(nameSize(node.builder, size), 1);
  }
  Window window = describeWindow(node, block);
  for (size_t n = 0; n < window.size(); ++n) {
    image[n] = nameSize(node.builder, image[n]);
    window[n].fit(node.builder, image[n]);
    window[n].output = nameSize(node.builder, window[n].output);
  }
  return {foldColumns(node.tensor(0), image, window)};
}

Window poolWindow(Node &node, Tensor x) {
  requireMinRank(x, 3, "the input");
  if (node.integers("kernel_shape").empty())
    node.fail("attribute \"kernel_shape\" is missing");
  return slideOver(node, x, kernelShape(node, x), node.flag("ceil_mode"));
}

Values lowerMaxPool(Node &node) {
  Tensor x = node.tensor(0);
  Window window = poolWindow(node, x);
  Axes order = axisRange(0, x.rank());
  if (node.flag("storage_order"))
    std::reverse(order.begin() + 2, order.end());
  if (!node.wants(1))
    return {maxPool(x, window)};
  auto number = [&](Indices i) {
    return linearize(pickAxes(i, order), pickAxes(x.shape(), order));
  };
  return {maxPool(x, window), argMaxPool(x, window, number)};
}

Values lowerMaxUnpool(Node &node) {
  Tensor x = node.tensor(0), positions = node.tensor(1);
  requireMinRank(x, 3, "the input");
  requireShape(positions, x.shape(), "the indices");
  Shape shape = takeFront(x.shape(), 2);
  for (const WindowAxis &axis : describeWindow(node, kernelShape(node, x)))
    shape.push_back((x.dim(shape.size()) - 1) * axis.stride + axis.extent() - axis.padBefore -
                    axis.padAfter);
  if (node.has(2))
    shape = node.sizes(2);
  for (Dim &size : shape)
    size = node.size({size});
  requirePossible(node.builder, shape);
  Shape flat = {product(x.shape())};
  return {reshape(scatterElements(full(node.builder, x.type(), {product(shape)}, 0),
                                  reshape(positions, flat), reshape(x, flat), 0, {}),
                  shape)};
}

Values lowerAveragePool(Node &node) {
  Tensor x = node.tensor(0);
  return {averagePool(x, poolWindow(node, x), node.flag("count_include_pad"))};
}

/// The p-norm of each set of elements that `sum` adds up.
Tensor normBy(Node &node, const std::function<Tensor(Tensor)> &sum) {
  Tensor x = node.tensor(0);
  auto p = static_cast<double>(node.positive("p", 2));
  Tensor powers = elementwise(x, [&](Scalar a) { return constantPow(abs(widen(a)), p); });
  return elementwise(sum(powers),
                     [&](Scalar a) { return convert(constantPow(a, 1 / p), x.type()); });
}

Values lowerLpPool(Node &node) {
  return {normBy(node, [&](Tensor powers) { return sumPool(powers, poolWindow(node, powers)); })};
}

Values poolGlobally(Node &node, const std::function<Tensor(Tensor, const Axes &)> &reduction) {
  Tensor x = node.tensor(0);
  requireMinRank(x, 2, "the input");
  Axes spatial = axisRange(2, x.rank());
  return {unsqueeze(reduction(x, spatial), spatial)};
}

Values lowerGlobalAveragePool(Node &node) { return poolGlobally(node, mean); }

Values lowerGlobalMaxPool(Node &node) {
  return poolGlobally(node,
                      [](Tensor x, const Axes &axes) { return reduce(x, axes, Reduction::Max); });
}

Values lowerGlobalLpPool(Node &node) {
  return poolGlobally(node, [&](Tensor, const Axes &axes) {
    return normBy(node, [&](Tensor powers) { return reduce(powers, axes, Reduction::Sum); });
  });
}

constexpr Rule kRules[] = {
    {"AveragePool", lowerAveragePool},
    {"Col2Im", lowerCol2Im},
    {"Conv", lowerConv},
    {"ConvTranspose", lowerConvTranspose},
    {"DeformConv", lowerDeformConv},
    {"GlobalAveragePool", lowerGlobalAveragePool},
    {"GlobalLpPool", lowerGlobalLpPool},
    {"GlobalMaxPool", lowerGlobalMaxPool},
    {"LpPool", lowerLpPool},
    {"MaxPool", lowerMaxPool},
    {"MaxUnpool", lowerMaxUnpool},
};

} // namespace

Tensor convolve(Node &node, Tensor x, Tensor weights, Tensor bias) {
  Window window = slideOver(node, x, tapsOfWeights(node, x, weights), /*partial=*/false);
  return convolution(x, weights, bias, window, node.positive("group", 1));
}

Rules windowRules() { return kRules; }

} // namespace tensmith::onnx
