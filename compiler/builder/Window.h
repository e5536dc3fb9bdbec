// How a filter slides over the spatial axes of a (batch, channel, spatial...) tensor.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

struct WindowAxis {
  Dim taps;
  int64_t stride = 1, dilation = 1;
  Dim padBefore, padAfter;
  /// The size of the result.
  Dim output;

  Dim extent() const { return (taps - 1) * dilation + 1; }
  Index position(const Index &step, const Index &tap) const {
    return step * stride + tap * dilation - padBefore;
  }

  /// Sets `output` from the padding. With `partial`, a last window may run past the padding, as
  /// long as it starts inside the input.
  void fit(Builder &builder, const Dim &input, bool partial = false);
  /// Sets the padding so that `output` is `input / stride`, rounded up.
  void fitSame(const Dim &input, bool extraBefore);
  /// Halves `total`; an odd element goes where `extraBefore` says.
  void splitPadding(const Dim &total, bool extraBefore);
};
using Window = std::vector<WindowAxis>;

Shape tapsOf(const Window &window);
Shape outputOf(const Window &window);

/// Where a tap falls in the input, and the guards that fail if it falls in the padding.
struct WindowTap {
  Exprs position, guards;
};
WindowTap locateTap(const Window &window, const Shape &input, Indices step, Indices tap);

} // namespace tensmith
