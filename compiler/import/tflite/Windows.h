// Windows over (batch, spatial..., channel) tensors, for the op library's channels-first ops.
#pragma once

#include "compiler/builder/Window.h"
#include "compiler/import/tflite/Node.h"

namespace tensmith::tflite {

/// Where an op's options have them, outermost axis first. The padding is always the first option.
struct WindowFields {
  std::vector<Field> strides, dilations;
};
Window slidingWindow(const Node &node, const WindowFields &fields, const Shape &input,
                     const Shape &taps);

inline Shape spatialSizes(Tensor x) { return dropAxes(x.shape(), {0, x.rank() - 1}); }
Tensor channelsFirst(Tensor x);
Tensor channelsLast(Tensor x);

} // namespace tensmith::tflite
