// Ops on the boxes that a detector proposes.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

struct Suppression {
  /// The most boxes to choose for each image and class.
  Dim maxCount;
  /// Of rank 0. A box is dropped if its intersection over union with a chosen one is above this.
  Tensor overlapThreshold;
  /// Of rank 0, or absent. Only a box whose score is above this can be chosen.
  Tensor scoreThreshold;
  /// Whether a value that equals its threshold counts as above it.
  bool isOverlapInclusive = false, isScoreInclusive = false;
};

/// Greedy non-maximum suppression. `boxes` is (image, box, 4), with any two opposite corners as
/// (y, x, y, x), and `scores` is (image, class, box). Gives the I64 numbers of the chosen boxes as
/// (image, class, min(maxCount, box)): by falling score, then by rising number, and -1 after the
/// last. A box with no area overlaps nothing.
Tensor nonMaxSuppression(Tensor boxes, Tensor scores, const Suppression &suppression);

/// How regions of a (image, channel, y, x) tensor become (region, channel, rows, columns).
struct RegionPooling {
  /// (region, 4), as (x, y, x, y) in units of `1 / scale` elements.
  Tensor regions;
  /// (region): the image that each lies in.
  Tensor images;
  Dim rows, columns;
  double scale = 1;
};

struct RegionSampling {
  /// Along each axis of a cell. Zero gives one for each element that the cell spans.
  int64_t samples = 0;
  /// Whether element `i` lies at `i + 0.5`. If not, a region spans at least one element.
  bool halfPixel = true;
  /// Takes the greatest weighted neighbour of any sample, instead of the mean of the samples.
  bool greatest = false;
};

/// Pools bilinear samples of each cell.
Tensor roiAlign(Tensor x, const RegionPooling &pooling, const RegionSampling &sampling);
/// The greatest element of each cell, with the regions rounded to whole elements. An empty cell
/// gives zero.
Tensor maxRoiPool(Tensor x, const RegionPooling &pooling);

} // namespace tensmith
