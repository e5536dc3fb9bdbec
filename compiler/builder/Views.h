// Ops that only move elements.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// A rearrangement apart from any tensor, so that an importer can also apply it to elements that it
/// knows at compile time.
struct View {
  Shape shape;
  /// Where each element comes from.
  std::function<Exprs(Indices)> source;
};

/// The `count` elements `start`, `start + step`, ..., which the caller guarantees to be in range.
struct Slice {
  Index start;
  Dim count;
  int64_t step = 1;
};

View reshapeView(Builder &builder, const Shape &from, const Shape &to);
/// Axis `n` of the result is axis `permutation[n]` of the source.
View transposeView(const Shape &from, const Axes &permutation);
View broadcastView(Builder &builder, const Shape &from, const Shape &to);
/// Takes a slice for every axis.
View sliceView(const std::vector<Slice> &slices);
View sliceView(const Shape &from, size_t axis, const Slice &slice);
/// The elements at `index` along `axis`, which is dropped.
View selectView(const Shape &from, size_t axis, const Index &index);
View squeezeView(Builder &builder, const Shape &from, const Axes &axes);
/// `axes` count in the result.
View unsqueezeView(const Shape &from, const Axes &axes);
View tileView(const Shape &from, const Shape &repeats);

Tensor rearrange(Tensor x, const View &view);
Tensor reshape(Tensor x, const Shape &shape);
Tensor transpose(Tensor x, const Axes &permutation);
Tensor slice(Tensor x, size_t axis, const Slice &slice);
Tensor selectAt(Tensor x, size_t axis, const Index &index);
Tensor unsqueeze(Tensor x, const Axes &axes);
Tensor reverse(Tensor x, size_t axis);
Tensor concatenate(const Tensors &pieces, size_t axis);
/// Joins `pieces` along a new axis.
Tensor stack(Tensors pieces, size_t axis);

/// Adds elements that equal `value`, a scalar, or zero if it is absent. Negative amounts crop.
Tensor pad(Tensor x, const Shape &before, const Shape &after, Tensor value = {});

enum class Border : uint8_t {
  Edge,    ///< a a | a b c | c c
  Reflect, ///< c b | a b c | b a
  Wrap,    ///< b c | a b c | a b
};
/// Adds copies of the elements that remain after negative amounts have cropped.
Tensor pad(Tensor x, const Shape &before, const Shape &after, Border border);

} // namespace tensmith
