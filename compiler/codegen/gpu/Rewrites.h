// The rewrites of single ops that `configure` chooses among.
#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::gpu {

// SplitSum.cpp
unsigned longestSummedAxis(graph::ComputeOp op);
/// Cuts the longest reduced axis into `parts` of `length`. The op then gives a result for each
/// part, and a new reduction combines those and takes over the epilogue.
graph::ReduceOp splitSum(graph::ComputeOp op, const Expr &parts, const Expr &length);

// OrderScatter.cpp
/// Of the loop's indices, those whose steps never meet in one element, and records how many.
void putIndependentFirst(graph::ScatterOp op);

// RewriteAttention.cpp
/// Constant factors of a 16-bit query and key become one factor of the scores.
void moveScalesToScores(graph::AttentionOp op);
/// A mask that is spread out from far smaller tensors is quicker to compute than to load.
void inlineMasks(graph::AttentionOp op);

} // namespace tensmith::gpu
