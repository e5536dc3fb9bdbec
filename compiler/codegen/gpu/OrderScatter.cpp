#include "compiler/codegen/gpu/Rewrites.h"

#include "compiler/graph/Loops.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

/// Whether `value` is the same at every step of the scatter around it.
bool isInvariant(Value value) {
  llvm::SetVector<Operation *> sources;
  sources.insert(value.getDefiningOp());
  for (size_t n = 0; n < sources.size(); ++n) {
    Operation *op = sources[n];
    auto indexed = dyn_cast<IndexedOp>(op);
    auto usesLoop = [](const Expr &expr) { return expr.uses(AtomKind::Index); };
    if (indexed && (llvm::any_of(indexed.getIndices(), usesLoop) ||
                    llvm::any_of(indexed.getGuards(), usesLoop)))
      return false;
    for (Value operand : op->getOperands()) {
      if (operand.getParentBlock() != value.getParentBlock())
        continue;
      if (isa<BlockArgument>(operand))
        return false;
      sources.insert(operand.getDefiningOp());
    }
  }
  return true;
}

/// Whether steps that differ in `index` never touch one element. They do not if, for each tensor
/// being updated, all accesses have one axis that moves with this index and no other.
bool isIndependent(ScatterOp op, unsigned index) {
  return llvm::all_of(op.getBody().getArguments(), [&](BlockArgument tensor) {
    if (tensor.use_empty())
      return true;
    auto first = cast<IndexedOp>(*tensor.getUsers().begin());
    return llvm::any_of(orderRange(0, shapeOf(tensor).size()), [&](unsigned axis) {
      const Expr &position = first.getIndices()[axis];
      std::optional<Expr> stride = position.strideOf(index);
      if (!stride || stride->constant().value_or(0) == 0 ||
          (position - *stride * Expr::index(index)).uses(AtomKind::Index))
        return false;
      return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
        auto access = cast<IndexedOp>(user);
        bool agrees = access.getIndices()[axis] == position;
        position.walk([&](const Atom &atom) {
          if (agrees && atom.kind == AtomKind::Operand)
            agrees = access.getDynamic()[atom.id] == first.getDynamic()[atom.id] &&
                     isInvariant(first.getDynamic()[atom.id]);
        });
        return agrees;
      });
    });
  });
}

} // namespace

void putIndependentFirst(ScatterOp op) {
  Order order = orderRange(0, op.getOver().size());
  auto rest = std::ranges::stable_partition(
      order, [&](unsigned index) { return isIndependent(op, index); });
  op.setIndependent(order.size() - rest.size());
  Loops loops(op);
  loops.reorder(order);
  loops.applyTo(op);
}

} // namespace tensmith::gpu
