#include "compiler/target/cpu/Configure.h"

#include "compiler/codegen/Products.h"
#include "compiler/codegen/Staging.h"
#include "compiler/graph/Inline.h"
#include "compiler/target/cpu/UseWinograd.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

bool isRow(ContractOp op, unsigned axis) { return !usesIndex(op.getRhs(), axis); }

/// A product with no columns, or that would use each packed element only once, is a reduction.
bool suitsRegisterTile(ContractOp op) {
  Type type = yieldedBy(op.getLhs()).front().getType();
  const Exprs &shape = op.getShape();
  if (!(type.isF32() || type.isF64() || type.isInteger(32)) || shape.empty() ||
      estimate(product(op.getOver())) < 2 || isRow(op, shape.size() - 1) ||
      usesIndex(op.getLhs(), shape.size() - 1))
    return false;
  double rows = 1;
  for (auto [axis, extent] : llvm::enumerate(shape))
    rows *= isRow(op, axis) ? estimate(extent) : 1;
  constexpr double kRowsWorthPacking = 4;
  return rows >= kRowsWorthPacking || llvm::all_of(op.getRhs().getOps<ReadOp>(), isConstant);
}

/// The typical length of the contiguous, unguarded runs of the left operand. Zero if it has none.
double runLengthOf(ContractOp op) {
  ReadOp read = soleRead(op.getLhs());
  if (!read)
    return 0;
  Loops loops(op);
  loops.mergeContiguous(addressAndGuardsOf(read), op.getShape().size());
  unsigned last = loops.domain().size() - 1;
  bool isGuarded = llvm::any_of(
      read.getGuards(), [&](const Expr &guard) { return loops.translate(guard).usesIndex(last); });
  return !isGuarded && loops.translate(addressOf(read)).strideOf(last) == Expr(1)
             ? estimate(loops.over.back())
             : 0;
}

class Configurer {
public:
  explicit Configurer(const Machine &machine) : machine(machine) {}

  void visit(Operation *op) {
    if (auto attention = dyn_cast<AttentionOp>(op))
      return stager.putLast(attention.getScore(), queryIndexOf(attention).value(),
                            [](ReadOp) { return true; });
    auto contract = dyn_cast<ContractOp>(op);
    if (!contract)
      return;
    if (!suitsRegisterTile(contract))
      return stager.alignWeights(rewriteAsReduction(contract));
    if (ReadOp read = soleRead(contract.getLhs()))
      orderSum(read);
    if (useWinograd(contract, machine, stager))
      return;
    makeRunsContiguous(contract);
    // The input may have come to be read in channel order only now.
    if (useWinograd(contract, machine, stager))
      return;
    unsigned rank = contract.getShape().size();
    Order batch = orderRange(0, rank - 1);
    std::erase_if(batch, [&](unsigned axis) { return isRow(contract, axis); });
    stager.pack(contract.getRhs(), batch, rank - 1,
                orderRange(rank, rank + contract.getOver().size()), kPanelWidth);
  }

private:
  void makeRunsContiguous(ContractOp op) {
    constexpr double kShortRun = 16;
    unsigned rank = op.getShape().size();
    auto usesAny = [&](const Expr &index, bool rows) {
      return llvm::any_of(orderRange(0, rank), [&](unsigned axis) {
        return isRow(op, axis) == rows && index.usesIndex(axis);
      });
    };
    double run = runLengthOf(op);
    if (ReadOp read = soleRead(op.getLhs())) {
      // With few channels, a padded copy joins the taps of a row of the window into one run.
      bool gainsByPadding =
          run < kShortRun && !read.getGuards().empty() &&
          llvm::none_of(
              read.getIndices(), [&](const Expr &index) { return usesAny(index, false); });
      bool isPlanar =
          run < 2 * kShortRun && op.getOver().size() > 1 && usesAny(read.getIndices().back(), true);
      auto isChannel = [&](const Expr &index) {
        return index.uses(AtomKind::Index) && !usesAny(index, true);
      };
      if ((run == 0 || gainsByPadding || isPlanar) && stager.pad(read, isChannel))
        if (ReadOp padded = soleRead(op.getLhs()))
          orderSum(padded);
    }
    if (runLengthOf(op) > 0)
      return;
    Order order = indicesUsedBy(op.getLhs());
    std::erase_if(order, [&](unsigned index) { return index >= rank; });
    Loops loops(op);
    loops.dropUnitLoops(rank);
    loops.applyTo(op);
    llvm::append_range(order, orderRange(rank, rank + op.getOver().size()));
    stager.stage(op.getLhs(), order);
  }

  const Machine &machine;
  Stager stager;
};

} // namespace

void configure(func::FuncOp function, const Machine &machine) {
  Configurer configurer(machine);
  for (Operation *op : graphOpsOf(function))
    configurer.visit(op);
  eraseDeadOps(function);
}

} // namespace tensmith::cpu
