// How the window of a convolution or a reduction moves over a dilated and padded tensor.
#pragma once

#include "compiler/builder/Window.h"

namespace tensmith::program {

/// Each list has an element for each axis, but `padding`, which has the low and the high amount.
struct WindowSpec {
  Exprs taps, strides, inputDilations, tapDilations, padding;
};

struct SlidingWindow : WindowSpec {
  SlidingWindow(Builder &builder, Shape input, WindowSpec spec);

  /// Where a tap falls in the input, and the guards that fail if it falls in padding or a hole.
  WindowTap locate(Indices step, Indices tap) const;

  Shape input, output;
};

} // namespace tensmith::program
