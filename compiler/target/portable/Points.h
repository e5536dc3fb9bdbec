// How an op's points are cut into tasks and strips.
#pragma once

#include "compiler/graph/Loops.h"
#include "compiler/target/portable/StripWriter.h"

namespace tensmith::portable {

/// The axis that strips run along. A width of 1 is for none.
struct Strips {
  unsigned axis = 0;
  uint32_t width = 1;
};

/// The width of the fewest equal strips that cover `extent`.
uint32_t widthFor(const Expr &extent, uint32_t most = 128, uint32_t multiple = kLaneGroup);

/// The values of `region` that change with index `axis`.
llvm::DenseSet<mlir::Value> valuesVaryingWith(mlir::Region &region, unsigned axis);

/// The one of `candidates` along which `region` runs cheapest, unless scalars do.
Strips chooseStrips(mlir::Region &region, const graph::Order &candidates);

/// Roughly, the instructions for each point of `op`'s shape.
double workOf(graph::ComputeOp op);

using PointBody = llvm::function_ref<void(const Exprs &)>;

/// Loops over `shape`.
void forEachPoint(StripWriter &writer, const Exprs &shape, Strips strips, PointBody body);

/// Shares `shape` among tasks. Given a `row`, the task at hand does the points with that first
/// index instead.
void sharePoints(StripWriter &writer, const Exprs &shape, Strips strips, double workPerPoint,
                 PointBody body, const std::optional<Expr> &row = {});

} // namespace tensmith::portable
