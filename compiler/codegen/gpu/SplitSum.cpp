#include "compiler/codegen/gpu/Rewrites.h"

#include "compiler/codegen/Products.h"
#include "compiler/graph/Inline.h"
#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {

unsigned longestSummedAxis(ComputeOp op) {
  const Exprs &over = op.getOver();
  return std::ranges::max(llvm::reverse(orderRange(0, over.size())), {},
                          [&](unsigned axis) { return estimate(over[axis]); });
}

ReduceOp splitSum(ComputeOp op, const Expr &parts, const Expr &length) {
  unsigned rank = op.getRank(), axis = longestSummedAxis(op);
  Exprs shape = op.getShape(), over = op.getOver();
  Expr extent = std::exchange(over[axis], length);
  OpBuilder builder(op);
  builder.setInsertionPointAfter(op);
  auto total = createShell<ReduceOp>(builder, op.getLoc(), shape, {parts});
  Domain domain = cast<ComputeOp>(*total).getDomain();
  SmallVector<Type> types(op.getResultBlock().getArgumentTypes());
  auto reduce = dyn_cast<ReduceOp>(*op);
  if (reduce) {
    IRMapping copies;
    reduce.getIdentity().cloneInto(&total.getIdentity(), copies);
    reduce.getCombiner().cloneInto(&total.getCombiner(), copies);
  } else {
    fillSum(total, types.front());
  }
  total.getEpilogue().takeBody(op->getRegions().back());
  fillPlainEpilogue(op, types);

  shape.insert(shape.begin(), parts);
  Exprs indices = indexRange(rank + over.size(), 1);
  Expr &position = indices[rank + axis];
  position += Expr::index(0) * length;
  if (parts * length == extent) {
    reindex(op, shape, over, indices);
  } else {
    // Only a reduction is cut unevenly.
    op.setShape(shape);
    op.setOver(over);
    Block &elements = reduce.getElements().front();
    fillRegion(reduce.getElements(), {}, op.getDomain(), [&](RegionWriter &writer, ValueRange) {
      Exprs guards = {extent - 1 - position};
      Values terms = writer.copy(elements, indices, guards);
      Values identity = writer.copy(reduce.getIdentity().front(), indices);
      for (auto [term, neutral] : llvm::zip(terms, identity))
        term = arith::SelectOp::create(writer.ir, writer.holds(guards), term, neutral);
      return terms;
    });
  }
  ComputeOp complete;
  withResults(op, [&](ComputeOp partial) {
    fillRegion(total.getElements(), {}, domain, [&](RegionWriter &writer, ValueRange) {
      Exprs at = indexRange(rank);
      at.insert(at.begin(), Expr::index(rank));
      return llvm::map_to_vector(partial->getResults(),
                                 [&](Value result) { return writer.read(result, at); });
    });
    complete = withResults(total);
    op->replaceAllUsesWith(complete);
  });
  return cast<ReduceOp>(*complete);
}

} // namespace tensmith::gpu
