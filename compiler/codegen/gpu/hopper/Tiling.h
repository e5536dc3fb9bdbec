// The cost model of Hopper's contraction.
#pragma once

#include "compiler/codegen/gpu/Tiling.h"

namespace tensmith::gpu::hopper {

/// Those that can do `op` with its sum in `parts`.
std::vector<Tiling> tilingsOf(graph::ContractOp op, const Problem &problem, int64_t parts,
                              const Machine &machine);

} // namespace tensmith::gpu::hopper
