#include "compiler/codegen/gpu/AttentionAxes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {

AttentionAxes::AttentionAxes(AttentionOp op)
    : op(op), queryAxis(queryIndexOf(op).value()), featureAxis(op.getShape().size() - 1),
      keyAxis(featureAxis + 1), depthAxis(keyAxis + 1), batchAxes(orderRange(0, featureAxis)),
      queries(op.getShape()[queryAxis]), features(op.getShape().back()), keys(op.getOver()[0]),
      depth(op.getOver()[1]) {
  std::erase(batchAxes, queryAxis);
}

Exprs AttentionAxes::indicesOf(const Exprs &batch, const Expr &query, const Expr &feature,
                               const Expr &key, const Expr &d) const {
  Exprs indices(featureAxis);
  for (auto [axis, index] : llvm::zip(batchAxes, batch))
    indices[axis] = index;
  indices[queryAxis] = query;
  llvm::append_values(indices, feature, key, d);
  return indices;
}

void AttentionAxes::finish(KernelWriter &writer, const Exprs &batch, const Expr &firstQuery,
                           const Expr &firstFeature, ArrayRef<ResultRun> runs, ValueRange totals) {
  ImplicitLocOpBuilder &ir = writer.ir;
  Value zero = writer.constant(ir.getF32Type(), 0), one = writer.constant(ir.getF32Type(), 1);
  std::vector<Point> points;
  for (auto [run, total] : llvm::zip(runs, totals)) {
    Value inverse = arith::DivFOp::create(ir, one, total);
    Value counts = op.getZeroForNaN()
                       ? arith::CmpFOp::create(ir, arith::CmpFPredicate::OGT, total, zero)
                       : writer.holds(writer.domain.simplifyGuards(Exprs{keys - 1}));
    bool isWhole = isMultipleOf(features, std::ssize(run.values));
    Expr query = firstQuery + run.row, first = firstFeature + run.column;
    for (auto [n, value] : llvm::enumerate(run.values))
      points.push_back({indicesOf(batch, query, first + int64_t(n), 0, 0),
                        {queries - 1 - query, features - 1 - first - (isWhole ? 0 : int64_t(n))},
                        {writer.select(counts, arith::MulFOp::create(ir, value, inverse), zero)}});
  }
  evaluate(writer, op.getEpilogue(), points);
}

} // namespace tensmith::gpu
