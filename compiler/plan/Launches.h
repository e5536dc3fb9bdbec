// Which ops share a kernel.
#pragma once

#include "compiler/backend/Target.h"

namespace tensmith {

/// One op; or a reduction along rows, and the ops after it that need only their own row.
struct Launch {
  llvm::SmallVector<graph::ComputeOp, 1> stages;

  Expr rows() const;
  /// How many of a stage's indices number its row.
  std::optional<unsigned> rowRankOf(graph::ComputeOp stage) const;
  /// Whether a stage makes `tensor` and only stages read it, so that one row of it is enough.
  bool isInternal(mlir::Value tensor) const;
};

/// By first stage.
using Launches = llvm::DenseMap<mlir::Operation *, Launch>;
Launches groupLaunches(mlir::func::FuncOp function, RowStages allowed);

} // namespace tensmith
