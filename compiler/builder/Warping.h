// Ops that rearrange a (batch, channel, spatial...) tensor by windows or by offsets.
#pragma once

#include "compiler/builder/Window.h"

namespace tensmith {

struct Deformation {
  /// (batch, group * tap * spatial axis, result spatial...): how far each tap moves.
  Tensor offsets;
  /// (batch, group * tap, result spatial...), or absent: a factor for each tap.
  Tensor mask;
  /// Consecutive channels of the input share their offsets.
  int64_t groups = 1;
};

/// A convolution whose taps are moved, and read by linear interpolation.
Tensor deformableConvolution(Tensor x, Tensor weights, Tensor bias, const Window &window,
                             int64_t groups, const Deformation &deformation);

/// Adds `columns`, (batch, channel * tap, step), into an image at the positions of `window`.
Tensor foldColumns(Tensor columns, const Shape &image, const Window &window);

/// The grid, for `gridSample`, that the matrices in `transforms`, (batch, rank, rank + 1), make of
/// the points of `image`.
Tensor affineGrid(Tensor transforms, const Shape &image, bool alignCorners);

} // namespace tensmith
