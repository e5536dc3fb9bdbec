// Conversions to and from 16-bit floats, in terms of those that processors have: f16 <-> f32.
#pragma once

#include "compiler/codegen/math/Expression.h"

namespace tensmith::ieee {

/// Converts between float types, rounding once, to nearest even.
Real convert(Real x, mlir::Type element);

/// Converts an integer to f16 or bf16, rounding once, to nearest even.
Real convert(Int n, bool isSigned, mlir::Type element);

} // namespace tensmith::ieee
