#pragma once

#include "compiler/import/program/Value.h"

namespace tensmith::program {

/// The discrete Fourier transform of complex `x` along an axis, without scaling.
/// `direction` is the sign of the exponent: -1 for the forward transform.
Value transformAlong(const Value &x, size_t axis, int direction);

} // namespace tensmith::program
