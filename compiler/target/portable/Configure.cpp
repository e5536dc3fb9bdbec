#include "compiler/target/portable/Configure.h"

#include "compiler/codegen/Products.h"
#include "compiler/codegen/Staging.h"
#include "compiler/graph/Inline.h"
#include "compiler/target/portable/Templates.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::portable {
namespace {

Domain domainOf(Operation *op) { return cast<ComputeOp>(op).getDomain(); }

void copyRegion(Region &target, Region &source, const Exprs &indices) {
  fillRegion(target, source.getArgumentTypes(), domainOf(target.getParentOp()),
             [&](RegionWriter &writer, ValueRange arguments) {
               return writer.copy(source.front(), indices, {}, arguments);
             });
}

/// The greatest of each row, or its sum.
Value reduceRows(OpBuilder &builder, Value tensor, bool findsPeak) {
  const Exprs &shape = shapeOf(tensor);
  auto op = createShell<ReduceOp>(builder, tensor.getLoc(), {shape.begin(), shape.end() - 1},
                                  {shape.back()});
  Type f32 = builder.getF32Type();
  fillRegion(op.getElements(), {}, domainOf(op), [&](RegionWriter &writer, ValueRange) {
    return Values{writer.read(tensor, indexRange(shape.size()))};
  });
  fillSum(op, f32);
  if (findsPeak) {
    fillRegion(op.getIdentity(), {}, domainOf(op), [&](RegionWriter &writer, ValueRange) {
      return Values{arith::ConstantOp::create(writer.ir, builder.getF32FloatAttr(-INFINITY))};
    });
    fillRegion(op.getCombiner(), {f32, f32}, domainOf(op), [](RegionWriter &writer, ValueRange x) {
      return Values{arith::MaximumFOp::create(writer.ir, x[0], x[1])};
    });
  }
  fillPlainEpilogue(op, f32);
  return withResults(op)->getResult(0);
}

/// Applies `function` to each element and the statistic of its row.
Value mapRows(OpBuilder &builder, Value tensor, Value statistic,
              function_ref<Value(RegionWriter &, Value, Value)> function) {
  unsigned rank = shapeOf(tensor).size();
  auto body = [&](RegionWriter &writer) {
    Value element = writer.read(tensor, indexRange(rank));
    return Values{function(writer, element, writer.read(statistic, indexRange(rank - 1)))};
  };
  return createMap(builder, tensor.getLoc(), shapeOf(tensor), body)->getResult(0);
}

Value softmax(OpBuilder &builder, Value scores, bool zeroForNaN) {
  auto exponential = [](RegionWriter &writer, Value score, Value peak) -> Value {
    return math::ExpOp::create(writer.ir, arith::SubFOp::create(writer.ir, score, peak));
  };
  auto share = [&](RegionWriter &writer, Value term, Value sum) -> Value {
    Value weight = arith::DivFOp::create(writer.ir, term, sum);
    if (!zeroForNaN)
      return weight;
    Value isNumber = arith::CmpFOp::create(writer.ir, arith::CmpFPredicate::OEQ, sum, sum);
    return arith::SelectOp::create(writer.ir, isNumber, weight, writer.zero(weight.getType()));
  };
  Value terms = mapRows(builder, scores, reduceRows(builder, scores, true), exponential);
  return mapRows(builder, terms, reduceRows(builder, terms, false), share);
}

/// Writes it out as a product, a softmax and a product. Its features are its last axis.
void expand(AttentionOp op) {
  OpBuilder builder(op);
  unsigned last = op.getShape().size() - 1;
  Exprs shape = op.getShape(), rows = indexRange(last);
  shape.back() = op.getOver()[0];
  Exprs ofScores = rows;
  llvm::append_values(ofScores, 0, Expr::index(last), Expr::index(last + 1));
  auto scores = createShell<ContractOp>(builder, op.getLoc(), shape, {op.getOver()[1]});
  copyRegion(scores.getLhs(), op.getQuery(), ofScores);
  copyRegion(scores.getRhs(), op.getKey(), ofScores);
  copyRegion(scores.getEpilogue(), op.getScore(), ofScores);
  Value weights = softmax(builder, withResults(scores)->getResult(0), op.getZeroForNaN());

  auto sum = createShell<ContractOp>(builder, op.getLoc(), op.getShape(), {shape.back()});
  rows.push_back(Expr::index(last + 1));
  fillRegion(sum.getLhs(), {}, domainOf(sum),
             [&](RegionWriter &writer, ValueRange) { return Values{writer.read(weights, rows)}; });
  sum.getRhs().takeBody(op.getValue());
  sum.getEpilogue().takeBody(op.getEpilogue());
  op->replaceAllUsesWith(withResults(sum));
  op.erase();
}

/// A window on an image of few channels is copied in many short strips. In a padded copy with its
/// channels last, each row of the window is one.
void padShortRuns(ContractOp op, Stager &stager) {
  constexpr double kShortRun = 16;
  ReadOp read = soleRead(op.getLhs());
  if (!read || op.getOver().size() < 3 || !read.getDynamic().empty())
    return;
  orderSum(read);
  auto isChannel = [&](const Expr &index) {
    return index.uses(AtomKind::Index) &&
           llvm::none_of(orderRange(0, op.getShape().size()),
                         [&](unsigned axis) { return index.usesIndex(axis); });
  };
  if (read = soleRead(op.getLhs()); read && estimate(op.getOver().back()) < kShortRun)
    stager.pad(read, isChannel);
}

void configure(ContractOp op, Stager &stager) {
  if (!isMatrixProduct(op))
    return stager.alignWeights(rewriteAsReduction(op));
  padShortRuns(op, stager);
  if (auto reads = op.getLhs().getOps<ReadOp>(); llvm::hasSingleElement(reads))
    orderSum(*reads.begin());
  // Weights that share their bytes or their scales would grow.
  Exprs extents = domainOf(op).extents();
  stager.putLast(op.getRhs(), op.getShape().size() - 1, [&](ReadOp read) {
    double size = 1;
    for (auto [index, extent] : llvm::enumerate(extents))
      size *= usesIndex(read, index) ? estimate(extent) : 1;
    return isConstant(read) && size <= estimate(typeOf(read.getTensor()).getNumElements());
  });
}

} // namespace

void configure(func::FuncOp function) {
  for (Operation *op : graphOpsOf(function))
    if (auto attention = dyn_cast<AttentionOp>(op))
      expand(attention);
  Stager stager;
  for (Operation *op : graphOpsOf(function))
    if (auto contract = dyn_cast<ContractOp>(op))
      configure(contract, stager);
  eraseDeadOps(function);
}

} // namespace tensmith::portable
