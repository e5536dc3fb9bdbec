#include "compiler/codegen/Products.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {

Exprs addressAndGuardsOf(ReadOp read) {
  Exprs exprs = read.getGuards();
  exprs.push_back(addressOf(read));
  return exprs;
}

constexpr auto kMayFuse = arith::FastMathFlags::contract;

void fillSum(ReduceOp reduce, Type type) {
  Domain domain = cast<ComputeOp>(*reduce).getDomain();
  fillRegion(reduce.getIdentity(), {}, domain,
             [&](RegionWriter &writer, ValueRange) { return Values{writer.zero(type)}; });
  fillRegion(reduce.getCombiner(), {type, type}, domain,
             [&](RegionWriter &writer, ValueRange terms) -> Values {
               if (isa<FloatType>(type))
                 return {arith::AddFOp::create(writer.ir, terms[0], terms[1], kMayFuse)};
               if (type.isInteger(1))
                 return {arith::OrIOp::create(writer.ir, terms[0], terms[1])};
               return {arith::AddIOp::create(writer.ir, terms[0], terms[1])};
             });
}

ReduceOp rewriteAsReduction(ContractOp op) {
  OpBuilder builder(op);
  auto reduce = createShell<ReduceOp>(builder, op.getLoc(), op.getShape(), op.getOver());
  Domain domain = cast<ComputeOp>(*op).getDomain();
  Type type = yieldedBy(op.getLhs()).front().getType();
  fillRegion(reduce.getElements(), {}, domain, [&](RegionWriter &writer, ValueRange) -> Values {
    Value a = writer.copy(op.getLhs().front(), indexRange(domain.size())).front();
    Value b = writer.copy(op.getRhs().front(), indexRange(domain.size())).front();
    if (isa<FloatType>(type))
      return {arith::MulFOp::create(writer.ir, a, b, kMayFuse)};
    return {arith::MulIOp::create(writer.ir, a, b)};
  });
  fillSum(reduce, type);
  reduce.getEpilogue().takeBody(op.getEpilogue());
  ComputeOp complete = withResults(reduce);
  op->replaceAllUsesWith(complete);
  op.erase();
  return cast<ReduceOp>(*complete);
}

void orderSum(ReadOp read) {
  auto op = cast<ComputeOp>(read->getParentOp());
  Loops split(op);
  split.dropUnitLoops(op.getRank());
  split.splitDivisions(addressAndGuardsOf(read), op.getRank());
  split.applyTo(op);
  auto reads = op->getRegion(0).getOps<ReadOp>();
  if (!llvm::hasSingleElement(reads))
    return;
  read = *reads.begin();
  Order order = orderRange(0, op.getDomain().size());
  for (unsigned index : orderByStride(read, orderRange(op.getRank(), order.size()))) {
    std::erase(order, index);
    order.push_back(index);
  }
  Loops sorted(op);
  sorted.reorder(order);
  sorted.applyTo(op);
}

} // namespace tensmith
