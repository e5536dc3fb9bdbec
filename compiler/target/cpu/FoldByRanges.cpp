#include "compiler/target/cpu/FoldByRanges.h"

#include "compiler/graph/Ranges.h"
#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// Null if `op` stays.
Value decide(Operation &op) {
  if (!isa<arith::MinSIOp, arith::MaxSIOp, arith::CmpIOp>(op) ||
      !op.getOperand(0).getType().isInteger(32))
    return {};
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  if (comparison && comparison.getPredicate() != arith::CmpIPredicate::ule)
    return {};
  Interval a = rangeOf(op.getOperand(0)), b = rangeOf(op.getOperand(1));
  if (!comparison && (a.high <= b.low || b.high <= a.low))
    return op.getOperand((a.high <= b.low) == isa<arith::MaxSIOp>(op));
  ImplicitLocOpBuilder ir(op.getLoc(), &op);
  return comparison && a.low >= 0 && a.high <= b.low ? arith::ConstantIntOp::create(ir, 1, 1)
                                                     : Value();
}

} // namespace

void foldByRanges(ComputeOp op) {
  for (Region &region : op->getRegions()) {
    bool hasChanged = false;
    for (Operation &scalar : region.front()) {
      if (Value decided = decide(scalar)) {
        scalar.getResult(0).replaceAllUsesWith(decided);
        hasChanged = true;
      }
    }
    if (hasChanged)
      tidy(region.front());
  }
}

} // namespace tensmith::cpu
