// What the templates of attention share: its indices, and the scaling of its results.
#pragma once

#include "compiler/codegen/gpu/Operands.h"

namespace tensmith::gpu {

struct AttentionAxes {
  explicit AttentionAxes(graph::AttentionOp op);

  /// `batch` starts with an index for each of `batchAxes`.
  Exprs indicesOf(const Exprs &batch, const Expr &query, const Expr &feature, const Expr &key,
                  const Expr &d) const;
  /// Divides each run by its row's `total` of weights, and evaluates the epilogue.
  void finish(KernelWriter &writer, const Exprs &batch, const Expr &firstQuery,
              const Expr &firstFeature, llvm::ArrayRef<ResultRun> runs, mlir::ValueRange totals);

  graph::AttentionOp op;
  unsigned queryAxis, featureAxis, keyAxis, depthAxis;
  graph::Order batchAxes;
  Expr queries, features, keys, depth;
};

} // namespace tensmith::gpu
