#include "compiler/graph/RegionWriter.h"
#include "compiler/graph/Signature.h"
#include "compiler/plan/Plan.h"
#include "compiler/plan/Reuse.h"
#include "compiler/plan/Storage.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

void copyOperand(OpOperand &operand) {
  Operation *user = operand.getOwner();
  OpBuilder builder(user);
  operand.set(createCopy(builder, user->getLoc(), operand.get()));
}

/// The shape that a loop gives a tensor may name symbols that only the loop binds, so the copy is
/// of what was renamed.
void copyCarried(OpOperand &operand) {
  Operation *user = operand.getOwner();
  auto rename = operand.get().getDefiningOp<RenameOp>();
  if (!rename || !(isa<scf::WhileOp>(user) || isa<scf::WhileOp>(user->getParentOp())))
    return copyOperand(operand);
  OpBuilder builder(user);
  Value copy = createCopy(builder, user->getLoc(), rename.getTensor());
  operand.set(RenameOp::create(builder, user->getLoc(), rename.getType(), copy));
  if (rename->use_empty())
    rename.erase();
}

/// Whether every other use of the operand is a read that `isHarmless`.
bool isOtherwiseOnlyRead(OpOperand &operand, function_ref<bool(ReadOp)> isHarmless) {
  return llvm::all_of(operand.get().getUses(), [&](OpOperand &use) {
    auto read = dyn_cast<ReadOp>(use.getOwner());
    return &use == &operand || (read && isHarmless(read));
  });
}

/// Whether the operand's user can take over its storage, given that other reads must `endInTime`.
bool canTake(OpOperand &operand, function_ref<bool(ReadOp)> endInTime) {
  Value value = operand.get();
  if (value.getParentBlock() != operand.getOwner()->getBlock() ||
      !isOtherwiseOnlyRead(operand, endInTime))
    return false;
  if (auto rename = value.getDefiningOp<RenameOp>())
    return canTake(rename.getTensorMutable(), endInTime);
  if (auto argument = dyn_cast<BlockArgument>(value))
    return isWritable(argument);
  return !isa<ConstantOp, ConcatOp>(value.getDefiningOp());
}

bool always(ReadOp) { return true; }

class CopyInserter {
public:
  explicit CopyInserter(func::FuncOp function)
      : symbolCount(signatureOf(function).symbolNames.size()) {}

  void visit(Operation *op) {
    if (isa<ScatterOp, scf::ForOp, scf::WhileOp>(op)) {
      for (OpOperand &operand : op->getOpOperands())
        if (isTensor(operand.get()) &&
            !canTake(operand, [&](ReadOp read) { return comesBefore(read, op); }))
          copyCarried(operand);
    } else if (auto concat = dyn_cast<ConcatOp>(op)) {
      for (OpOperand &piece : concat->getOpOperands())
        if (!canPlace(piece, concat))
          copyOperand(piece);
    } else if (isa<scf::YieldOp>(op)) {
      isa<scf::IfOp>(op->getParentOp()) ? visitBranchEnd(op) : visitLoopEnd(op);
    } else if (isa<func::ReturnOp>(op)) {
      visitReturn(op);
    }
  }

private:
  /// A result that is tied to an input is left there, as a loop leaves what it carries.
  void visitReturn(Operation *op) const {
    auto function = cast<func::FuncOp>(op->getParentOp());
    Signature signature = signatureOf(function);
    SmallVector<OpOperand *> tied;
    Values inputs;
    for (auto [result, port] : llvm::zip(op->getOpOperands(), signature.outputs)) {
      if (port.tiedInput) {
        tied.push_back(&result);
        inputs.push_back(function.getArgument(*port.tiedInput));
      } else if (!canReturn(result)) {
        copyOperand(result);
      }
    }
    leaveIn(inputs, tied);
  }

  /// A piece gets the strides of the whole. A contraction counts on contiguous runs, which those
  /// would break if it reads across the piece's last axis.
  bool canPlace(OpOperand &piece, ConcatOp concat) const {
    Operation *producer = piece.get().getDefiningOp();
    auto survivesStrides = [](ReadOp read) {
      bool crossesRows =
          !shapeOf(read.getTensor()).empty() && shapeOf(read.getTensor()).back() == 1;
      for (const Expr &index : read.getIndices())
        index.walk([&](const Atom &atom) { crossesRows |= atom.kind == AtomKind::Mod; });
      return !crossesRows || !isa<ContractOp>(read->getParentOp());
    };
    return isa_and_present<ComputeOp, ConcatOp>(producer) && !isa<ScatterOp>(producer) &&
           producer->getBlock() == concat->getBlock() && !hasLateSize(concat, symbolCount) &&
           isOtherwiseOnlyRead(piece, survivesStrides);
  }

  bool canReturn(OpOperand &result) const {
    for (OpOperand *use = &result; use; use = sourceOf(use->get())) {
      Operation *producer = use->get().getDefiningOp();
      if (!isa_and_present<ComputeOp, ConcatOp, CallOp, RenameOp, scf::ForOp>(producer) ||
          hasLateSize(use->get(), symbolCount) || !isOtherwiseOnlyRead(*use, always))
        return false;
    }
    return true;
  }

  /// Both branches compute a result in the same storage.
  static void visitBranchEnd(Operation *yield) {
    for (OpOperand &result : yield->getOpOperands()) {
      if (!isTensor(result.get()) || canTake(result, always))
        continue;
      // The new shape may name symbols that are bound only after the rename.
      auto rename = result.get().getDefiningOp<RenameOp>();
      bool isLocal = rename && rename->getBlock() == yield->getBlock() && rename->hasOneUse();
      copyOperand(isLocal ? rename.getTensorMutable() : result);
    }
  }

  /// A step leaves each carried tensor where it found it.
  static void visitLoopEnd(Operation *yield) {
    leaveIn(yield->getBlock()->getArguments().take_back(yield->getNumOperands()),
            llvm::to_vector(llvm::make_pointer_range(yield->getOpOperands())));
  }

  static void leaveIn(ValueRange arguments, ArrayRef<OpOperand *> results) {
    SmallVector<OpOperand *> displaced;
    for (auto [next, current] : llvm::zip(results, arguments))
      if (!canTake(*next, always) || !canOverwrite(current, originOf(next->get())))
        displaced.push_back(next);
    // Save what the final copies could overwrite, as when a step swaps two tensors.
    for (OpOperand *next : displaced)
      if (llvm::is_contained(arguments, originOf(next->get())))
        copyCarried(*next);
    for (OpOperand *next : displaced)
      copyCarried(*next);
  }

  unsigned symbolCount;
};

} // namespace

void insertCopies(func::FuncOp function) {
  for (Operation *op : graphOpsOf(function)) {
    if (!isReshape(op))
      continue;
    OpBuilder builder(op);
    op->replaceAllUsesWith(RenameOp::create(builder, op->getLoc(), op->getResult(0).getType(),
                                            viewedRead(op).getTensor()));
    op->erase();
  }
  avoidCarriedCopies(function);
  CopyInserter inserter(function);
  for (Operation *op : graphOpsOf(function))
    inserter.visit(op);
}

} // namespace tensmith
