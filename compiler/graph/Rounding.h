// Marks that say which roundings to 16 bits a target may leave out.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tensmith::graph {

/// On a function: its 16-bit floats may stay f32 from one op to the next.
inline constexpr llvm::StringLiteral kAllowsExcessPrecision = "allows_excess_precision";
/// On an `arith.truncf` in such a function: the model asks for this rounding.
inline constexpr llvm::StringLiteral kMustRound = "must_round";

} // namespace tensmith::graph
