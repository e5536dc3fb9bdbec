// Floats of at most eight bits, which tensors hold as U8 codes.
#pragma once

#include "compiler/builder/Scalar.h"

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace tensmith {

/// Gives an F32.
Scalar decodeSmallFloat(const llvm::fltSemantics &semantics, Scalar code);
/// Rounds to the nearest. Past the largest number lies infinity; or else NaN; or else that number.
Scalar encodeSmallFloat(const llvm::fltSemantics &semantics, Scalar number);

} // namespace tensmith
