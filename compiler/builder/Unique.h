#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

/// I64 vectors that describe the distinct slices of a tensor.
struct Distinct {
  /// For each distinct slice, where it first occurs, and how often.
  Tensor firstPositions, counts;
  /// For each slice, which of the distinct ones it is.
  Tensor numbers;
};

/// Of the slices along `axis`: in lexicographic order if `sorted`, and else as they first occur.
/// All NaNs are equal here, and greater than every number.
Distinct findDistinct(Tensor x, size_t axis, bool sorted);

} // namespace tensmith
