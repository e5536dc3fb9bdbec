// Resampling, one axis at a time or at given points.
#pragma once

#include "compiler/builder/Elementwise.h"

namespace tensmith {

/// How a result index `i` maps to a coordinate in the input.
enum class Alignment : uint8_t {
  Origins,           ///< i / scale
  Centers,           ///< (i + 0.5) / scale - 0.5
  CentersUnlessOne,  ///< The same, but 0 for a result of one element.
  CentersSymmetric,  ///< The same, with the rounding of the result's size shared by both ends.
  CentersNotShifted, ///< (i + 0.5) / scale
  Corners,           ///< The first elements coincide, and so do the last.
  Region,            ///< The first and the last element lie on the ends of `region`.
};

enum class Rounding : uint8_t { Down, Up, HalfDown, HalfUp };

struct ResizeAxis {
  size_t axis;
  Dim size;
  /// The ratio of the sizes, if absent.
  std::optional<double> scale;
  Alignment alignment;
  /// An F32 of rank 0 that takes the place of `scale`, where that depends on data.
  Tensor runTimeScale;
  /// Two F32s, where 0 is the input's first element and 1 is its last.
  Tensor region;
};

struct Filter {
  /// The parameter of a cubic filter, which is linear without one.
  std::optional<double> cubic;
  /// Widens the filter when shrinking.
  bool antialias = false;
  /// Gives taps outside the input no weight, instead of the value at the edge.
  bool excludeOutside = false;
};

Tensor resizeNearest(Tensor x, const ResizeAxis &target, Rounding rounding);
/// `x` has a floating-point type.
Tensor resizeFiltered(Tensor x, const ResizeAxis &target, const Filter &filter);
/// A Bool for each result index: whether its coordinate is within the input.
Tensor liesInside(Tensor x, const ResizeAxis &target);

struct GridSampling {
  enum class Outside : uint8_t { Zero, Edge, Reflect };
  enum class Mode : uint8_t { Nearest, Linear, Cubic };
  Mode mode = Mode::Linear;
  Outside outside = Outside::Zero;
  /// Whether -1 and 1 are the centers of the outermost elements, rather than their outer edges.
  bool alignCorners = false;
};

/// Samples `x`, (batch, channel, spatial...), at `grid`, (batch, spatial..., coordinate), whose
/// coordinates run from -1 to 1 and list the innermost axis first.
Tensor gridSample(Tensor x, Tensor grid, const GridSampling &sampling);

} // namespace tensmith
