// The passes that let communication run beside kernels.
#pragma once

#include "compiler/graph/CollectiveName.h"
#include "compiler/graph/Graph.h"

namespace tensmith {

/// If `op` is a call of one.
inline std::optional<Collective> collectiveOf(mlir::Operation *op) {
  auto call = mlir::dyn_cast_if_present<graph::CallOp>(op);
  return call ? Collective::parse(call.getCallee()) : std::nullopt;
}

/// Drops the collectives that nothing reads, merges small sums, and moves independent work between
/// a collective and its readers. It runs before the targets part ways, so that ranks on different
/// devices agree on the order.
void scheduleCollectives(mlir::func::FuncOp function);

/// A collective only starts. This adds a wait for it as late as is safe, which also keeps its
/// operands' memory until then. It runs last, after `insertCopies`.
void awaitCollectives(mlir::func::FuncOp function);

} // namespace tensmith
