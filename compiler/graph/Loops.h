// Changes to an op's loops that keep what it computes: splitting, merging and reordering.
#pragma once

#include "compiler/graph/RegionWriter.h"

namespace tensmith::graph {

using Order = std::vector<unsigned>;

/// The name of a unit attribute on an op whose template depends on the loops that it has.
inline constexpr llvm::StringLiteral kKeepsLoops = "keeps_loops";

/// New loops for an op, and its old indices in their terms.
struct Loops {
  explicit Loops(ComputeOp op);

  Domain domain() const;
  /// An expression over the old indices, over the new ones.
  Expr translate(const Expr &expr) const;

  /// Keeps the listed indices, in that order. Those left out have an extent of 1.
  void reorder(const Order &order);
  void dropUnitLoops(unsigned first = 0);
  /// Splits loops from `first` on, where that removes a division from one of `exprs`.
  void splitDivisions(const Exprs &exprs, unsigned first = 0);
  /// Joins neighbouring loops from `first` on, where each of `exprs` runs through them evenly.
  /// Only those very expressions keep their values, so it is for kernels, whose tensors are flat.
  void mergeContiguous(const Exprs &exprs, unsigned first = 0);

  void applyTo(ComputeOp op) const { reindex(op, shape, over, indices); }

  Exprs shape, over, indices;

private:
  /// Replaces `count` loops from `first` by `extents`. `images` are the replaced loops' indices.
  void replace(unsigned first, unsigned count, const Exprs &extents, const Exprs &images);
};

/// Every index expression and guard in a kernel's `op`, as written.
Exprs addressesAndGuardsOf(ComputeOp op);

/// For cost models: how many elements a step of `index` moves a read. Zero if it has no effect.
double typicalStride(ReadOp read, unsigned index);
/// Those of `indices` that move `read`, from the widest stride to the narrowest.
Order orderByStride(ReadOp read, const Order &indices);

Order orderRange(unsigned begin, unsigned end);
Exprs pick(const Exprs &list, const Order &order);
/// The indices that any op of `region` uses.
Order indicesUsedBy(mlir::Region &region);

} // namespace tensmith::graph
