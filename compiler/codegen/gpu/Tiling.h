// The cost model that picks a contraction's tile.
#pragma once

#include "compiler/codegen/gpu/Machine.h"
#include "compiler/graph/Loops.h"

namespace tensmith::gpu {

/// The part of a product that a workgroup computes in one step. All sizes are powers of two.
struct Tile {
  int64_t rows, columns, depth, threads;
  /// Whether matrix instructions multiply f16 operands.
  bool usesMatrices;
};

/// A contraction's result indices, by the operands that use them.
struct ProductAxes {
  explicit ProductAxes(graph::ContractOp op);
  graph::Order batch, rows, columns;
};

/// The f16 value that an operand's region only widens, if it does.
mlir::Value halfOperandOf(mlir::Region &region);

struct Tiling {
  Tile tile;
  /// How many pieces the sum should be cut into, for more workgroups.
  int64_t parts = 1;
};

/// `canSplit` tells which numbers of parts are possible.
Tiling chooseTiling(graph::ContractOp op, const Machine &machine,
                    llvm::function_ref<bool(int64_t)> canSplit = nullptr);

} // namespace tensmith::gpu
