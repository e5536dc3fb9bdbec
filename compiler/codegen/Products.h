// Rewrites of a contraction that every target's templates gain from.
#pragma once

#include "compiler/graph/Loops.h"

namespace tensmith {

Exprs addressAndGuardsOf(graph::ReadOp read);

/// Gives a reduction the identity and the combiner of a sum.
void fillSum(graph::ReduceOp reduce, mlir::Type type);

/// Replaces a product that would not fill a tile.
graph::ReduceOp rewriteAsReduction(graph::ContractOp op);

/// Orders the summed indices as `read`, the left operand's only one, lies in memory.
void orderSum(graph::ReadOp read);

} // namespace tensmith
