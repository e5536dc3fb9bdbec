// Fusion is inlining: a read of a map becomes the map's body.
#pragma once

#include "compiler/graph/RegionWriter.h"

namespace tensmith::graph {

/// Copies blocks with the maps that it picks inlined, at any depth, each element once.
class Inliner {
public:
  using Pick = llvm::function_ref<bool(MapOp)>;
  Inliner(RegionWriter &writer, Pick pick) : writer(writer), pick(pick) {}

  Values copy(mlir::Block &block, const Exprs &indices, const Exprs &guards = {},
              mlir::ValueRange arguments = {});

private:
  mlir::Value element(ReadOp read, const Exprs &indices, const Exprs &guards);

  RegionWriter &writer;
  Pick pick;
  llvm::DenseMap<std::tuple<mlir::Operation *, mlir::Attribute, mlir::Attribute>, Values> computed;
};

/// Inlining puts one index into every place where another names a loop, so along a chain of views
/// that never cancel, indices grow exponentially. The chain has to stop at an op that fails this.
bool hasSmallIndices(mlir::Operation *op);

/// Inlines the picked maps in each region of `op`, and erases those that have no use left.
void inlineMaps(ComputeOp op, Inliner::Pick pick);
void inlineViews(ComputeOp op);

/// Makes the users of `tensor` take `source` at `indices`. Those that cannot read by index get a
/// view, put where `builder` is.
void replaceByView(mlir::OpBuilder &builder, mlir::Value tensor, mlir::Value source,
                   const Exprs &indices);

void eraseDeadOps(mlir::func::FuncOp function);

} // namespace tensmith::graph
