#include "compiler/builder/Window.h"

namespace tensmith {

void WindowAxis::fit(Builder &builder, const Dim &input, bool partial) {
  Dim padded = input + padBefore + padAfter, room = padded - extent();
  output = partial ? min(ceilDiv(room, stride) + 1, ceilDiv(input + padBefore, stride))
                   : floorDiv(room + stride, stride);
  builder.require(partial ? room + stride - 1 : room,
                  "a window of {} does not fit in a padded dimension of {}", {extent(), padded});
}

void WindowAxis::fitSame(const Dim &input, bool extraBefore) {
  output = ceilDiv(input, stride);
  splitPadding(max((output - 1) * stride + extent() - input, 0), extraBefore);
}

void WindowAxis::splitPadding(const Dim &total, bool extraBefore) {
  padBefore = extraBefore ? total - floorDiv(total, 2) : floorDiv(total, 2);
  padAfter = total - padBefore;
}

Shape tapsOf(const Window &window) {
  Shape shape;
  for (const WindowAxis &axis : window)
    shape.push_back(axis.taps);
  return shape;
}

Shape outputOf(const Window &window) {
  Shape shape;
  for (const WindowAxis &axis : window)
    shape.push_back(axis.output);
  return shape;
}

WindowTap locateTap(const Window &window, const Shape &input, Indices step, Indices tap) {
  WindowTap located;
  for (size_t n = 0; n < window.size(); ++n) {
    const WindowAxis &axis = window[n];
    Index position = axis.position(step[n], tap[n]);
    located.position.push_back(position);
    if (axis.padBefore != Expr(0))
      located.guards.push_back(position);
    Dim unpaddedSteps =
        floorDiv(input[n] + axis.padBefore - axis.extent() + axis.stride, axis.stride);
    if (!provablyNonNegative(unpaddedSteps - axis.output))
      located.guards.push_back(input[n] - 1 - position);
  }
  return located;
}

} // namespace tensmith
