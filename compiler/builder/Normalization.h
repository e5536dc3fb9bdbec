// Ops that scale elements by statistics of their neighbours. 16-bit floats are computed in F32.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

Tensor softmax(Tensor x, const Axes &axes);
Tensor logSoftmax(Tensor x, const Axes &axes);

/// Applied last. Each broadcasts to the input, and may be absent.
struct ScaleAndBias {
  Tensor scale, bias;
};

struct Normalized {
  Tensor result;
  /// In the widened type, and without the normalized axes.
  Tensor mean, inverseDeviation;
};
Normalized layerNorm(Tensor x, const Axes &axes, double epsilon, const ScaleAndBias &affine);
Tensor rmsNorm(Tensor x, const Axes &axes, double epsilon, const ScaleAndBias &affine);

// `x` is (batch, channel, ...), and the other tensors have an element for each channel.

Tensor batchNorm(Tensor x, Tensor mean, Tensor variance, double epsilon,
                 const ScaleAndBias &affine);
Tensor instanceNorm(Tensor x, double epsilon, const ScaleAndBias &affine);
Tensor groupNorm(Tensor x, int64_t groups, double epsilon, const ScaleAndBias &affine);
/// `x / (bias + alpha * mean(x^2))^beta`, where the mean is over `size` neighbouring channels.
Tensor localResponseNorm(Tensor x, int64_t size, double alpha, double beta, double bias);

} // namespace tensmith
