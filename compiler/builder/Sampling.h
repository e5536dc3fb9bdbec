// Reading a tensor between its elements, inside a callback.
#pragma once

#include "compiler/builder/Elementwise.h"

namespace tensmith {

/// An element's share of a sample, along one axis.
struct Tap {
  Index index;
  Scalar weight;
};
using Taps = std::vector<Tap>;

/// The two neighbours of `coordinate`.
Taps linearTaps(Scalar coordinate);

/// The weighted sum, in the widened type, of every combination of one tap for each of the axes that
/// follow `leading`. An element outside `x` is zero.
Scalar interpolate(Tensor x, const Exprs &leading, const std::vector<Taps> &axes);

} // namespace tensmith
