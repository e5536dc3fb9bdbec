// Reductions over windows of a (batch, channel, spatial...) tensor.
#pragma once

#include "compiler/builder/Window.h"

namespace tensmith {

Tensor maxPool(Tensor x, const Window &window);
/// For each window, `number(indices)` of its first greatest element.
Tensor argMaxPool(Tensor x, const Window &window, const std::function<Index(Indices)> &number);
/// In the widened type.
Tensor sumPool(Tensor x, const Window &window);
/// What a window covers beyond the padding never counts.
Tensor averagePool(Tensor x, const Window &window, bool countPadding);

} // namespace tensmith
