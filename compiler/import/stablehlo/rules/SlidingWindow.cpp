#include "compiler/import/stablehlo/rules/SlidingWindow.h"

namespace tensmith::program {
namespace {

Dim dilated(const Dim &size, const Expr &dilation) {
  return size + max(size - 1, 0) * (dilation - 1);
}

} // namespace

SlidingWindow::SlidingWindow(Builder &builder, Shape inputShape, WindowSpec spec)
    : WindowSpec(std::move(spec)), input(std::move(inputShape)) {
  for (size_t n = 0; n < input.size(); ++n) {
    builder.require(min(strides[n], min(inputDilations[n], tapDilations[n])) - 1,
                    "strides and dilations must be positive");
    builder.require(taps[n], "a window cannot have size {}", {taps[n]});
    Dim room = dilated(input[n], inputDilations[n]) + padding[2 * n] + padding[2 * n + 1] -
               dilated(taps[n], tapDilations[n]);
    Dim steps = floorDiv(room + strides[n], strides[n]);
    // A plain expression is worth more than the case of a window that never fits.
    if (!steps.isConstant())
      builder.require(steps, "a window of {} does not fit in a dimension of {}",
                      {taps[n], input[n]});
    output.push_back(steps.isConstant() ? max(steps, 0) : steps);
  }
}

WindowTap SlidingWindow::locate(Indices step, Indices tap) const {
  WindowTap located;
  for (size_t n = 0; n < input.size(); ++n) {
    Index offset = step[n] * strides[n] + tap[n] * tapDilations[n] - padding[2 * n];
    located.position.push_back(floorDiv(offset, inputDilations[n]));
    if (!provablyNonNegative(-padding[2 * n]))
      located.guards.push_back(offset);
    if (!provablyNonNegative(-padding[2 * n + 1]))
      located.guards.push_back((input[n] - 1) * inputDilations[n] - offset);
    if (inputDilations[n] != Expr(1))
      located.guards.push_back(-mod(offset, inputDilations[n]));
  }
  return located;
}

} // namespace tensmith::program
