#include "compiler/plan/Reuse.h"

#include "compiler/graph/RegionWriter.h"
#include "compiler/graph/Signature.h"
#include "compiler/plan/Storage.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// A branch that either updates tensors or passes them on becomes a loop of one step or none,
/// which works in their storage.
void updateInPlace(scf::IfOp branch) {
  auto condition = branch.getCondition().getDefiningOp<HoldsOp>();
  if (!condition || branch.getNumResults() == 0)
    return;
  bool worksIfTrue = llvm::hasSingleElement(*branch.elseBlock());
  Block &idle = *(worksIfTrue ? branch.elseBlock() : branch.thenBlock());
  Block &working = *(worksIfTrue ? branch.thenBlock() : branch.elseBlock());
  Values kept = yieldedBy(idle);
  auto isUpdated = [](auto pair) {
    auto [before, after] = pair;
    return before != after && originOf(before) == originOf(after);
  };
  if (!llvm::hasSingleElement(idle) || !llvm::all_of(kept, isTensor) ||
      llvm::none_of(llvm::zip(kept, yieldedBy(working)), isUpdated))
    return;
  Expr truth = 1;
  for (const Expr &guard : condition.getGuards())
    truth = min(truth, max(guard + 1, 0));
  ImplicitLocOpBuilder ir(branch.getLoc(), branch);
  Values bounds = {hostValueOf(ir, 0), hostValueOf(ir, worksIfTrue ? truth : 1 - truth),
                   hostValueOf(ir, 1)};
  auto loop = scf::ForOp::create(ir, bounds[0], bounds[1], bounds[2], kept,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  loop.getBody()->getOperations().splice(loop.getBody()->end(), working.getOperations());
  for (auto [outer, carried] : llvm::zip(kept, loop.getRegionIterArgs()))
    outer.replaceUsesWithIf(carried,
                            [&](OpOperand &use) { return loop->isProperAncestor(use.getOwner()); });
  branch.replaceAllUsesWith(loop.getResults());
  branch.erase();
}

/// Whether a step computes a tensor from other elements of the one that it replaces, or hands one
/// carried tensor on as another.
bool needsSecondBuffer(scf::ForOp loop) {
  return llvm::any_of(llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues()), [&](auto pair) {
    auto [current, next] = pair;
    Value origin = originOf(next);
    return isTensor(next) && typeOf(next).getNumElements() != 1 &&
           origin.getParentBlock() == loop.getBody() && !canOverwrite(current, origin);
  });
}

/// Such a loop takes two steps at a time, and the second writes where the first has read. The loop
/// itself remains for an odd step, which is the only one to copy.
void takeStepsInPairs(scf::ForOp loop) {
  constexpr size_t kMostOps = 256;
  size_t opCount = 0;
  // Inner loops count too, since each level of a nest triples them.
  loop.getBody()->walk([&](Operation *op) { opCount += isa<ComputeOp, scf::ForOp>(op); });
  auto count = loop.getUpperBound().getDefiningOp<IndexOp>();
  if (!count || opCount > kMostOps || !needsSecondBuffer(loop))
    return;
  Expr steps = max(count.getIndices().front(), 0), paired = 2 * floorDiv(steps, 2);
  if (provablyNonNegative(1 - count.getIndices().front()))
    return;
  ImplicitLocOpBuilder ir(loop.getLoc(), loop);
  Value end = hostValueOf(ir, paired), two = hostValueOf(ir, 2);
  auto pairs = scf::ForOp::create(ir, loop.getLowerBound(), end, two, loop.getInitArgs(),
                                  [](OpBuilder &, Location, Value, ValueRange) {});
  ir.setInsertionPointToEnd(pairs.getBody());
  Values carried(pairs.getRegionIterArgs().begin(), pairs.getRegionIterArgs().end());
  auto addStep = [&](Value step) {
    IRMapping values;
    values.map(loop.getInductionVar(), step);
    values.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      ir.clone(op, values);
    carried = llvm::map_to_vector(loop.getYieldedValues(),
                                  [&](Value next) { return values.lookupOrDefault(next); });
  };
  addStep(pairs.getInductionVar());
  auto counter = dyn_cast<BindOp>(loop.getBody()->front());
  addStep(counter ? hostValueOf(ir, Expr::symbol(counter.getSymbol()) + 1) : Value());
  scf::YieldOp::create(ir, carried);

  loop.setLowerBound(end);
  loop.getInitArgsMutable().assign(pairs.getResults());
  if (paired == steps) {
    loop.replaceAllUsesWith(pairs.getResults());
    loop.erase();
  }
}

} // namespace

bool comesBefore(Operation *nested, Operation *op) {
  Operation *ancestor = op->getBlock()->findAncestorOpInBlock(*nested);
  return ancestor && ancestor != op && ancestor->isBeforeInBlock(op);
}

OpOperand *sourceOf(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result)
    return nullptr;
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getTiedLoopInit(result);
  return isa<RenameOp, ScatterOp, scf::WhileOp>(op) ? &op->getOpOperand(result.getResultNumber())
                                                    : nullptr;
}

Value originOf(Value value) {
  while (OpOperand *source = sourceOf(value))
    value = source->get();
  return value;
}

bool isWritable(BlockArgument argument) {
  auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return !function || llvm::any_of(signatureOf(function).outputs, [&](const Port &port) {
    return port.tiedInput == argument.getArgNumber();
  });
}

bool canOverwrite(Value current, Value next) {
  Operation *producer = next.getDefiningOp();
  if (!producer)
    return next == current;
  return llvm::all_of(current.getUsers(), [&](Operation *user) {
    auto read = dyn_cast<ReadOp>(user);
    if (!read || comesBefore(read, producer))
      return read != nullptr;
    auto map = dyn_cast<MapOp>(producer);
    // Storage that grows loses what it held.
    return map && read->getParentOp() == map &&
           typeOf(current).getNumElements() == typeOf(next).getNumElements() &&
           addressOf(read) ==
               Domain(map.getShape())
                   .simplify(linearize(indexRange(map.getShape().size()), map.getShape()));
  });
}

void avoidCarriedCopies(func::FuncOp function) {
  function.walk(takeStepsInPairs);
  function.walk(updateInPlace);
}

} // namespace tensmith
