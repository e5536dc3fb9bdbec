#include "compiler/builder/Normalization.h"

#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

namespace tensmith {
namespace {

Scalar square(Scalar x) { return x * x; }

Tensor inverseRootMean(Tensor squares, const Axes &axes, double epsilon) {
  return elementwise(mean(squares, axes), [&](Scalar x) { return 1 / sqrt(x + epsilon); });
}

/// The tensor like `x` whose elements are `normalized`, scaled and shifted.
Tensor applyAffine(Tensor x, const ScaleAndBias &affine,
                   const Builder::Element<Scalar> &normalized) {
  Shape shape = x.shape();
  for (Tensor operand : {affine.scale, affine.bias})
    if (operand)
      requireBroadcast(x.builder(), operand.shape(), shape);
  return x.builder().map(shape, [&](Indices i) {
    Scalar y = normalized(i);
    if (affine.scale)
      y = y * convert(broadcastAt(affine.scale, shape, i), y.type());
    if (affine.bias)
      y = y + convert(broadcastAt(affine.bias, shape, i), y.type());
    return convert(y, x.type());
  });
}

/// Reshapes vectors with an element for each channel to `channels`, followed by ones.
ScaleAndBias alongChannels(ScaleAndBias affine, const Shape &channels, size_t spatialRank) {
  for (Tensor *operand : {&affine.scale, &affine.bias}) {
    requireShape(*operand, {product(channels)}, "the scale or bias");
    *operand = reshape(*operand, join(channels, Shape(spatialRank, 1)));
  }
  return affine;
}

} // namespace

Tensor softmax(Tensor x, const Axes &axes) {
  Tensor wide = widen(x);
  Tensor terms = withReduced(wide, reduce(wide, axes, Reduction::Max), axes,
                             [](Scalar element, Scalar peak) { return exp(element - peak); });
  return withReduced(terms, reduce(terms, axes, Reduction::Sum), axes,
                     [&](Scalar term, Scalar sum) { return convert(term / sum, x.type()); });
}

Tensor logSoftmax(Tensor x, const Axes &axes) {
  Tensor wide = widen(x);
  Tensor shifted = withReduced(wide, reduce(wide, axes, Reduction::Max), axes, std::minus());
  Tensor sums = reduce(elementwise(shifted, [](Scalar a) { return exp(a); }), axes, Reduction::Sum);
  Tensor logSum = elementwise(sums, [](Scalar sum) { return log(sum); });
  return convert(withReduced(shifted, logSum, axes, std::minus()), x.type());
}

Normalized layerNorm(Tensor x, const Axes &axes, double epsilon, const ScaleAndBias &affine) {
  requireFloat(x, "the input");
  Tensor wide = widen(x), center = mean(wide, axes);
  Tensor squares =
      withReduced(wide, center, axes, [](Scalar a, Scalar b) { return square(a - b); });
  Tensor inverse = inverseRootMean(squares, axes, epsilon);
  Tensor result = applyAffine(x, affine, [&](Indices i) {
    Exprs row = dropAxes(i, axes);
    return (wide.at(i) - center.at(row)) * inverse.at(row);
  });
  return {result, center, inverse};
}

Tensor rmsNorm(Tensor x, const Axes &axes, double epsilon, const ScaleAndBias &affine) {
  Tensor wide = widen(x), inverse = inverseRootMean(elementwise(wide, square), axes, epsilon);
  return applyAffine(x, affine,
                     [&](Indices i) { return wide.at(i) * inverse.at(dropAxes(i, axes)); });
}

Tensor batchNorm(Tensor x, Tensor mean, Tensor variance, double epsilon,
                 const ScaleAndBias &affine) {
  requireMinRank(x, 2, "the input");
  for (Tensor operand : {mean, variance, affine.scale, affine.bias})
    requireShape(operand, {x.dim(1)}, "each per-channel operand");
  Builder &builder = x.builder();
  auto read = [&](Tensor tensor, Indices i) { return convert(tensor.at(i), widened(x.type())); };
  Tensor scale = builder.map({x.dim(1)}, [&](Indices i) {
    return read(affine.scale, i) / sqrt(read(variance, i) + epsilon);
  });
  Tensor shift = builder.map(
      {x.dim(1)}, [&](Indices i) { return read(affine.bias, i) - read(mean, i) * scale.at(i); });
  return builder.map(x.shape(), [&](Indices i) {
    return convert(read(x, i) * scale.at({i[1]}) + shift.at({i[1]}), x.type());
  });
}

Tensor instanceNorm(Tensor x, double epsilon, const ScaleAndBias &affine) {
  requireMinRank(x, 3, "the input");
  ScaleAndBias aligned = alongChannels(affine, {x.dim(1)}, x.rank() - 2);
  return layerNorm(x, axisRange(2, x.rank()), epsilon, aligned).result;
}

Tensor groupNorm(Tensor x, int64_t groups, double epsilon, const ScaleAndBias &affine) {
  requireMinRank(x, 2, "the input");
  x.builder().require(-mod(x.dim(1), groups), "cannot split {} channels into {} groups",
                      {x.dim(1), groups});
  Shape channels = {groups, floorDiv(x.dim(1), groups)};
  Tensor grouped = reshape(x, join({x.dim(0)}, channels, dropFront(x.shape(), 2)));
  ScaleAndBias aligned = alongChannels(affine, channels, x.rank() - 2);
  return reshape(layerNorm(grouped, axisRange(2, grouped.rank()), epsilon, aligned).result,
                 x.shape());
}

Tensor localResponseNorm(Tensor x, int64_t size, double alpha, double beta, double bias) {
  requireMinRank(x, 2, "the input");
  Tensor sums = reduce(x.builder(), x.shape(), {size}, widened(x.type()), Reduction::Sum,
                       [&](Indices i, Indices k) {
                         Index channel = i[1] + k[0] - (size - 1) / 2;
                         Exprs guards = {channel, x.dim(1) - 1 - channel};
                         return square(widen(x.atIf(replaceAt(i, 1, channel), guards)));
                       });
  return elementwise(x, sums, [&](Scalar element, Scalar sum) {
    Scalar base = bias + alpha / static_cast<double>(size) * sum;
    return convert(widen(element) / constantPow(base, beta), x.type());
  });
}

} // namespace tensmith
