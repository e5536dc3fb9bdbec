// In a log-softmax or a log-sum-exp, the greatest term is exp(0) = 1, which rounds small terms
// away: a confident class would get a log-probability of 0. So the ones are counted apart:
//
//   log(sum exp(x))  ->  log1p(rest + (ones - 1))
#include "compiler/graph/Inline.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

bool isExponential(Value value) {
  auto read = value.getDefiningOp<ReadOp>();
  if (auto map = read ? read.getTensor().getDefiningOp<MapOp>() : nullptr)
    value = yieldedBy(map.getBody())[cast<OpResult>(read.getTensor()).getResultNumber()];
  return value.getDefiningOp<math::ExpOp>() != nullptr;
}

bool isSumOfExponentials(ReduceOp op) {
  Block &combiner = op.getCombiner().front();
  return op->getNumResults() == 1 && llvm::hasNItems(combiner, 2) &&
         isa<arith::AddFOp>(combiner.front()) &&
         matchPattern(yieldedBy(op.getIdentity()).front(), m_AnyZeroFloat()) &&
         isExponential(yieldedBy(op.getElements()).front());
}

Value logarithmOf(ReduceOp sum) {
  OpBuilder builder(sum);
  Type type = typeOf(sum.getResult(0)).getElementType();
  Domain domain = cast<ComputeOp>(*sum).getDomain();
  auto one = [&](ImplicitLocOpBuilder &ir) {
    return arith::ConstantOp::create(ir, ir.getFloatAttr(type, 1));
  };
  auto op = createShell<ReduceOp>(builder, sum.getLoc(), sum.getShape(), sum.getOver());
  fillRegion(op.getElements(), {}, domain, [&](RegionWriter &writer, ValueRange) -> Values {
    ImplicitLocOpBuilder &ir = writer.ir;
    Value term = writer.copy(sum.getElements().front(), indexRange(domain.size())).front();
    Value isOne = arith::CmpFOp::create(ir, arith::CmpFPredicate::OEQ, term, one(ir));
    return {arith::SelectOp::create(ir, isOne, writer.zero(type), term),
            arith::SelectOp::create(ir, isOne, term, writer.zero(type))};
  });
  fillRegion(op.getIdentity(), {}, domain,
             [&](RegionWriter &writer, ValueRange) { return Values(2, writer.zero(type)); });
  fillRegion(op.getCombiner(), {type, type, type, type}, domain,
             [&](RegionWriter &writer, ValueRange x) -> Values {
               return {arith::AddFOp::create(writer.ir, x[0], x[2]),
                       arith::AddFOp::create(writer.ir, x[1], x[3])};
             });
  fillPlainEpilogue(op, {type, type});
  ComputeOp parts = withResults(op);
  auto fill = [&](RegionWriter &writer) -> Values {
    ImplicitLocOpBuilder &ir = writer.ir;
    Exprs here = indexRange(sum.getShape().size());
    Value rest = writer.read(parts->getResult(0), here);
    Value ones = writer.read(parts->getResult(1), here);
    Value hasNone = arith::CmpFOp::create(ir, arith::CmpFPredicate::OEQ, ones, writer.zero(type));
    Value excess = arith::AddFOp::create(ir, rest, arith::SubFOp::create(ir, ones, one(ir)));
    return {arith::SelectOp::create(ir, hasNone, math::LogOp::create(ir, rest),
                                    math::Log1pOp::create(ir, excess))};
  };
  return createMap(builder, sum.getLoc(), sum.getShape(), fill).getResult(0);
}

} // namespace

void sharpenLogSums(func::FuncOp function) {
  llvm::MapVector<ReduceOp, SmallVector<math::LogOp>> logsOfSums;
  function.walk([&](math::LogOp log) {
    auto read = log.getOperand().getDefiningOp<ReadOp>();
    auto sum = read ? read.getTensor().getDefiningOp<ReduceOp>() : nullptr;
    if (sum && read.getGuards().empty() && isSumOfExponentials(sum))
      logsOfSums[sum].push_back(log);
  });
  for (auto &[sum, logs] : logsOfSums) {
    Value logarithms = logarithmOf(sum);
    for (math::LogOp log : logs) {
      Operation *old = log.getOperand().getDefiningOp();
      auto read = cast<ReadOp>(OpBuilder(log).clone(*old));
      read.getTensorMutable().assign(logarithms);
      log.replaceAllUsesWith(read.getResult());
      log.erase();
      if (old->use_empty())
        old->erase();
    }
  }
  eraseDeadOps(function);
}

} // namespace tensmith
