#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::cpu {

/// Shortens each quantization in the op's fused arithmetic to a rounding and a clamp of integers.
void tightenRounding(graph::ComputeOp op);

} // namespace tensmith::cpu
