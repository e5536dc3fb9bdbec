// Plain loop nests: how an op's indices are cut into tasks, and which one fills the vectors.
#pragma once

#include "compiler/codegen/cpu/KernelWriter.h"

namespace tensmith::cpu {

/// The part of a shape that one task covers.
struct Box {
  Exprs starts, extents;
};

struct Lanes {
  unsigned axis;
  int64_t width;
};

/// Roughly, scalar instructions for one evaluation.
double workOf(mlir::Region &region);
/// The same for each element of the op's result.
double workOf(graph::ComputeOp op);

/// The one of `candidates` along which `region` runs cheapest in vectors, unless scalars are.
std::optional<Lanes> chooseLanes(const Machine &machine, mlir::Region &region,
                                 llvm::ArrayRef<unsigned> candidates);

/// Declares tasks of about equal work. With `row`, there are none: the box is that row.
void forEachBox(KernelWriter &writer, const Exprs &shape, double workPerPoint,
                std::optional<Lanes> lanes, llvm::function_ref<void(const Box &)> body,
                const std::optional<Expr> &row = {});

void forEachPoint(KernelWriter &writer, const Box &box, std::optional<Lanes> lanes,
                  llvm::function_ref<void(const Exprs &)> body);

} // namespace tensmith::cpu
