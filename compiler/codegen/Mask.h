// The scores that an attention masks by position alone, as a causal or a sliding one does.
#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith {

class Mask {
public:
  explicit Mask(graph::AttentionOp op);

  /// Moves the maps that only compare positions into the op's score, where a Mask can see them.
  static void expose(graph::AttentionOp op);

  /// Some queries and keys. `indices` are the op's, at the first of each.
  struct Block {
    Exprs indices;
    int64_t queries, keys;
  };
  bool hidesNothing() const { return bounds.empty(); }
  /// The first key that any query of the block may see, and one past the last.
  std::pair<Expr, Expr> visibleKeys(const Block &block) const;
  /// If none is negative, all the `conditions` hold throughout the block.
  Exprs guardsOf(const Block &block) const;

  /// Values of the score's region. The score is -inf where one is false.
  Values conditions;

private:
  /// It is negative where a score is masked, and linear in the query and the key.
  struct Bound {
    Expr guard;
    int64_t perQuery, perKey;
  };
  void findIn(mlir::Value score);
  /// Only a score at which `condition` is `wanted` is visible.
  void add(mlir::Value condition, bool wanted);

  unsigned queryAxis, keyAxis;
  Expr keys;
  std::vector<Bound> bounds;
  llvm::DenseSet<std::pair<mlir::Value, int>> visited;
};

} // namespace tensmith
