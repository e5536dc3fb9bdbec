#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::cpu {

/// Removes the comparisons and clamps of i32 that the ranges of their operands decide. A shift by
/// each channel's own amount has several, which the model's constants make needless.
void foldByRanges(graph::ComputeOp op);

} // namespace tensmith::cpu
