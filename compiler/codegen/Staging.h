// Copies an operand, ahead of its op, into the order in which a template reads it. The copies are
// ordinary maps, so those of weights are folded at compile time.
#pragma once

#include "compiler/graph/Loops.h"

namespace tensmith {

class Stager {
public:
  /// Makes `region` one read of a tensor with an axis for each of `order`, which are all the
  /// indices that it uses.
  void stage(mlir::Region &region, const graph::Order &order);
  /// The same for one read, which has no data-dependent index.
  void stage(graph::ReadOp read, const graph::Order &order);
  /// Stages the chosen reads that vectors along `index` would have to gather.
  void putLast(mlir::Region &region, unsigned index,
               llvm::function_ref<bool(graph::ReadOp)> isChosen);
  /// A depthwise convolution runs along channels, where its weights have their widest stride.
  void alignWeights(graph::ReduceOp op);
  /// As `stage`, with `column` cut into panels: [outer..., panel, inner..., column in panel].
  /// The last inner index, a multiple of `group`, has each group side by side after that.
  void pack(mlir::Region &region, const graph::Order &outer, unsigned column,
            const graph::Order &inner, int64_t panelWidth, int64_t group = 1);
  /// Makes a read of sliding windows one of a padded copy, whose last axes are those for which
  /// `isChannel` holds of the index. False if the read is not of that kind. Only
  /// integers can have a `padding` other than zero.
  bool pad(graph::ReadOp read, llvm::function_ref<bool(const Expr &)> isChannel,
           int64_t padding = 0);

  /// Ahead of `user`, unless there is an equal one.
  mlir::Value createMap(mlir::Operation *user, const Exprs &shape,
                        llvm::function_ref<Values(graph::RegionWriter &)> fill);

private:
  /// The layers of a model often stage the same mask.
  llvm::DenseMap<mlir::Block *, llvm::DenseSet<mlir::Operation *, graph::EqualOps>> made;
};

} // namespace tensmith
