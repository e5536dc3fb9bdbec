// The cost model of Hopper's contraction.
#pragma once

#include "compiler/codegen/gpu/Tiling.h"

namespace tensmith::gpu::hopper {

/// How a thread's results reach memory: as the pairs that it has, in aligned runs of 8 narrow ones,
/// or, where rows have an odd length, one by one beside those of the rest of its warp.
enum class Stores : uint8_t { Pairs, Wide, InRows };
Stores storesOf(graph::ContractOp op, int64_t tileColumns);

/// The epilogue's loads for so many of a thread's sums are in flight together, as registers allow.
int64_t epilogueBatchOf(const Tile &tile, bool gathers);

/// Those that can do `op` with its sum in `parts`.
std::vector<Tiling> tilingsOf(graph::ContractOp op, const Problem &problem, int64_t parts,
                              const Machine &machine);

} // namespace tensmith::gpu::hopper
