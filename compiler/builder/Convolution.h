// Convolutions of a (batch, channel, spatial...) tensor. The window has an axis for each spatial
// one, and the weights' taps. `bias` has an element for each result channel, and may be absent.
#pragma once

#include "compiler/builder/Window.h"

namespace tensmith {

/// `weights` is (result channel, input channel within a group, taps...).
Tensor convolution(Tensor x, Tensor weights, Tensor bias, const Window &window, int64_t groups);

/// The gradient of `convolution`: input step `i` and tap `k` add to `window.position(i, k)`.
/// `weights` is (input channel, result channel within a group, taps...).
Tensor transposedConvolution(Tensor x, Tensor weights, Tensor bias, const Window &window,
                             int64_t groups);

} // namespace tensmith
