// The cost model that picks a contraction's tile.
#pragma once

#include "compiler/codegen/gpu/Operands.h"

namespace tensmith::gpu {

/// The part of a product that a workgroup computes in one step.
struct Tile {
  int64_t rows, columns, depth, threads;
  bool usesMatrices;
  /// How many steps' operands shared memory holds.
  int64_t stages = 2;

  /// The rest is for Hopper's template, which a tile is for if it has these warpgroups.
  int64_t consumers = 0;
  /// Whether each consumer takes whole tiles, in turn with the other, and not rows of every tile.
  bool takesTurns = false;
  /// Workgroups on a unit, and workgroups that share their right operand.
  int64_t occupancy = 1, cluster = 1;
};

struct Tiling {
  Tile tile;
  /// How many pieces the sum should be cut into, for more workgroups.
  int64_t parts = 1;
  double cycles = 0;

  std::string name() const;
};

/// A contraction, as far as its speed goes. Unknown sizes are guessed.
struct Problem {
  Problem(graph::ContractOp op, const Machine &machine);
  std::string name() const;

  int64_t batch, rows, columns, depth;
  int64_t operandBytes, sumBytes, resultBytes;
  bool usesMatrices;
  /// Whether both operands are DirectReads.
  bool isDirect;
  /// How each then lies in memory, which decides the tiles that are possible.
  std::string layouts;
  /// For each result, roughly: the epilogue's instructions, and the bytes that it reads.
  int64_t epilogueWork = 0, epilogueBytes = 0;
};

/// The fastest first. `canSplit` tells which numbers of parts are possible.
std::vector<Tiling> rankTilings(graph::ContractOp op, const Machine &machine,
                                llvm::function_ref<bool(int64_t)> canSplit = nullptr);

/// `configure` chooses a tile, and the kernel finds it on its op.
void recordTile(graph::ContractOp op, const Tile &tile);
Tile recordedTile(graph::ContractOp op);

} // namespace tensmith::gpu
