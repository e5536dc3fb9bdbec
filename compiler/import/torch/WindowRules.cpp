// Convolutions, pooling and resampling. `rank` counts the spatial axes.
#include "compiler/builder/Convolution.h"
#include "compiler/builder/Pooling.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Resize.h"
#include "compiler/import/torch/Rules.h"

#include <cmath>

namespace tensmith::torch {
namespace {

/// The input, with a batch axis even if the call's has none.
struct Image {
  Image(Call &call, size_t rank) : x(call.tensor(0)), isBatched(x.rank() != rank + 1) {
    if (!isBatched)
      x = unsqueeze(x, {0});
    requireRank(x, rank + 2, "the input");
  }
  Tensor like(Tensor result) const { return isBatched ? result : selectAt(result, 0, 0); }

  Tensor x;
  bool isBatched;
};

/// Where an op has each of these among its operands. The first three are input, weights and bias.
struct ConvolutionOperands {
  size_t stride = 3, padding = 4, dilation = 5, groups = 6;
  /// Zero if the convolution is not transposed.
  size_t outputPadding = 0;
};

Results convolve(Call &call, const ConvolutionOperands &at) {
  Tensor weights = call.tensor(1);
  requireMinRank(weights, 3, "the weights");
  size_t rank = weights.rank() - 2;
  Image image(call, rank);
  std::vector<int64_t> strides = call.integers(at.stride, rank, 1),
                       padding = call.integers(at.padding, rank, 0),
                       dilations = call.integers(at.dilation, rank, 1);
  Window window;
  for (size_t n = 0; n < rank; ++n) {
    WindowAxis axis{weights.dim(2 + n), strides[n], dilations[n], padding[n], padding[n]};
    if (at.outputPadding == 0) {
      axis.fit(call.builder, image.x.dim(2 + n));
    } else {
      axis.padAfter += -call.integers(at.outputPadding, rank, 0)[n];
      axis.output =
          (image.x.dim(2 + n) - 1) * axis.stride + axis.extent() - axis.padBefore - axis.padAfter;
    }
    window.push_back(axis);
  }
  return image.like((at.outputPadding == 0 ? convolution : transposedConvolution)(
      image.x, weights, call.optionalTensor(2), window, call.integers(at.groups, 1, 1)[0]));
}

/// From the operands `taps, stride, padding`, then `dilation` if the op has it, then `ceil_mode`.
Window poolingWindow(Call &call, Tensor x, bool isDilated) {
  size_t rank = x.rank() - 2;
  std::vector<int64_t> taps = call.integers(1, rank, 1), padding = call.integers(3, rank, 0);
  std::vector<int64_t> strides = call.sizes(2).empty() ? taps : call.integers(2, rank, 1);
  Window window;
  for (size_t n = 0; n < rank; ++n) {
    int64_t dilation = isDilated ? call.integers(4, rank, 1)[n] : 1;
    window.push_back({taps[n], strides[n], dilation, padding[n], padding[n]});
    window.back().fit(call.builder, x.dim(2 + n), call.flag(isDilated ? 5 : 4));
  }
  return window;
}

template <size_t rank>
Results maxPoolOp(Call &call) {
  Image image(call, rank);
  Window window = poolingWindow(call, image.x, true);
  Tensors results = {image.like(maxPool(image.x, window))};
  if (call.node.op.results.size() > 1)
    results.push_back(image.like(argMaxPool(image.x, window, [&](Indices i) {
      return linearize(dropFront(i, 2), dropFront(image.x.shape(), 2));
    })));
  return results;
}

template <size_t rank>
Results averagePoolOp(Call &call) {
  Image image(call, rank);
  Window window = poolingWindow(call, image.x, false);
  if (!call.has(6))
    return image.like(averagePool(image.x, window, call.flag(5)));
  int64_t divisor = call.integer(6);
  return image.like(elementwise(sumPool(image.x, window),
                                [&](Scalar sum) { return convert(sum / divisor, call.type()); }));
}

Shape outputSizes(Call &call, size_t rank) {
  Shape sizes = call.sizes(1);
  if (sizes.size() != rank)
    fail("expected {} sizes, got {}", rank, sizes.size());
  for (const Dim &size : sizes)
    call.builder.require(size - 1, "a dimension of the result cannot be {}", {size});
  return sizes;
}

/// Result `i` of `n` is the mean of the elements from `i * size / n`, rounded down, to
/// `(i + 1) * size / n`, rounded up.
template <size_t rank>
Results adaptiveAveragePool(Call &call) {
  Builder &builder = call.builder;
  Image image(call, rank);
  Shape from = dropFront(image.x.shape(), 2), to = outputSizes(call, rank), taps;
  Shape shape = join(takeFront(image.x.shape(), 2), to);
  if (product(to) == Expr(1))
    return image.like(reshape(mean(image.x, axisRange(2, 2 + rank)), shape));
  for (size_t n = 0; n < rank; ++n)
    taps.push_back(exactDiv(from[n], to[n]).value_or(ceilDiv(from[n], to[n]) + 1));
  auto start = [&](Indices i, size_t n) { return floorDiv(i[2 + n] * from[n], to[n]); };
  auto length = [&](Indices i, size_t n) {
    return ceilDiv((i[2 + n] + 1) * from[n], to[n]) - start(i, n);
  };
  Tensor sums =
      reduce(builder, shape, taps, widened(call.type()), Reduction::Sum, [&](Indices i, Indices k) {
        Exprs position = takeFront(i, 2), guards;
        for (size_t n = 0; n < rank; ++n) {
          position.push_back(start(i, n) + k[n]);
          if (length(i, n) != taps[n])
            guards.push_back(length(i, n) - 1 - k[n]);
        }
        return image.x.atIf(position, guards);
      });
  return image.like(builder.map(shape, [&](Indices i) {
    Expr count = 1;
    for (size_t n = 0; n < rank; ++n)
      count *= length(i, n);
    return convert(sums.at(i) / convert(builder.valueOf(count), sums.type()), call.type());
  }));
}

Dim scaledSize(Builder &builder, const Dim &size, double scale) {
  if (std::isnan(scale) || scale <= 0 || scale > INT16_MAX)
    fail("cannot scale by {}", scale);
  if (scale == std::floor(scale))
    return size * static_cast<int64_t>(scale);
  if (size.isConstant())
    return static_cast<int64_t>(static_cast<double>(size.constantTerm()) * scale);
  return builder.readBack(builder.map({}, [&](Indices) {
    return convert(convert(builder.valueOf(size), ElementType::F64) * scale, ElementType::I64);
  }));
}

/// From the sizes in the second operand, or else the scales in the operand `scales`.
std::vector<ResizeAxis> resizedAxes(Call &call, size_t scales, Alignment alignment) {
  Tensor x = call.tensor(0);
  requireMinRank(x, 3, "the input");
  size_t rank = x.rank() - 2;
  std::vector<ResizeAxis> axes;
  if (call.has(1)) {
    for (const Dim &size : outputSizes(call, rank))
      axes.push_back({2 + axes.size(), size, std::nullopt, alignment});
    return axes;
  }
  std::vector<double> factors = call.reals(scales);
  if (factors.size() != rank)
    fail("expected {} scales, got {}", rank, factors.size());
  for (size_t n = 0; n < rank; ++n)
    axes.push_back(
        {2 + n, scaledSize(call.builder, x.dim(2 + n), factors[n]), factors[n], alignment});
  return axes;
}

/// PyTorch multiplies by the inverse of the scale, in F32, and a neighbour depends on how that
/// rounds.
Tensor nearestAlong(Tensor x, const ResizeAxis &target) {
  Builder &builder = x.builder();
  Dim from = x.dim(target.axis);
  if (target.size == from || target.size == 2 * from)
    return resizeNearest(x, {target.axis, target.size, {}, Alignment::Origins}, Rounding::Down);
  builder.require(from - 1, "cannot resample an empty axis");
  auto real = [&](const Expr &value) { return convert(builder.valueOf(value), ElementType::F32); };
  return builder.map(replaceAt(x.shape(), target.axis, target.size), [&](Indices i) {
    Scalar step = target.scale ? constantScalar(builder, ElementType::F32, 1 / *target.scale)
                               : real(from) / real(target.size);
    Scalar source = convert(real(i[target.axis]) * step, ElementType::I64);
    return x.at(
        replaceAt(i, target.axis, builder.indexFrom(minimum(source, builder.valueOf(from - 1)))));
  });
}

Results upsampleNearest(Call &call) {
  Tensor x = call.tensor(0);
  for (const ResizeAxis &target : resizedAxes(call, 2, Alignment::Origins))
    x = nearestAlong(x, target);
  return x;
}

Results upsampleWith(Call &call, const Filter &filter) {
  requireFloat(call.tensor(0), "the input");
  Tensor x = widen(call.tensor(0));
  for (const ResizeAxis &target :
       resizedAxes(call, 3, call.flag(2) ? Alignment::Corners : Alignment::Centers))
    if (filter.cubic || target.size != x.dim(target.axis))
      x = resizeFiltered(x, target, filter);
  return convert(x, call.type());
}

Results gridSampleOp(Call &call) {
  using enum GridSampling::Mode;
  using enum GridSampling::Outside;
  constexpr std::array kModes = {Linear, Nearest, Cubic};
  constexpr std::array kBorders = {Zero, Edge, Reflect};
  size_t mode = call.integer(2), border = call.integer(3);
  if (mode >= kModes.size() || border >= kBorders.size())
    fail("the modes must be 0, 1 or 2");
  return gridSample(call.tensor(0), call.tensor(1), {kModes[mode], kBorders[border], call.flag(4)});
}

constexpr Rule kRules[] = {
    {"conv1d conv2d conv3d", [](Call &call) { return convolve(call, {}); }},
    {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
     [](Call &call) { return convolve(call, {.dilation = 7, .outputPadding = 5}); }},
    {"convolution",
     [](Call &call) {
       return convolve(call, {.groups = 8, .outputPadding = call.flag(6) ? 7U : 0U});
     }},
    {"max_pool1d", maxPoolOp<1>},
    {"max_pool2d max_pool2d_with_indices", maxPoolOp<2>},
    {"max_pool3d max_pool3d_with_indices", maxPoolOp<3>},
    {"avg_pool1d", averagePoolOp<1>},
    {"avg_pool2d", averagePoolOp<2>},
    {"avg_pool3d", averagePoolOp<3>},
    {"adaptive_avg_pool1d", adaptiveAveragePool<1>},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptiveAveragePool<2>},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptiveAveragePool<3>},
    {"upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec", upsampleNearest},
    {"upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec",
     [](Call &call) { return upsampleWith(call, {}); }},
    {"upsample_bicubic2d.vec", [](Call &call) { return upsampleWith(call, {.cubic = -0.75}); }},
    {"grid_sampler grid_sampler_2d grid_sampler_3d", gridSampleOp},
};

} // namespace

Rules windowRules() { return kRules; }

} // namespace tensmith::torch
