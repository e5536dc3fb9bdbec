//   a = sum(x)  b = sum(y)  z = g(w)  p = f(a)
// becomes
//   a = sum(x)  b = sum(y)  z = g(w)  wait 1 (x, a)  p = f(a)  wait 0 (y, b)
// A wait ends the oldest collectives, and says how many it leaves. None outlives its block.
#include "compiler/plan/Collectives.h"
#include "compiler/plan/Reuse.h"

#include <deque>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

bool needsWait(Operation *op) {
  std::optional<Collective> collective = collectiveOf(op);
  return collective && collective->needsWait();
}

/// What a loop carries, or a donated input, is overwritten whoever else uses it.
bool mayBeOverwritten(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(originOf(tensor));
  return argument && isWritable(argument);
}

/// How many of the oldest must have ended before `op` runs.
size_t countNeededBy(Operation *op, const std::deque<CallOp> &unfinished) {
  if (isa<scf::SCFDialect, func::FuncDialect>(op->getDialect()))
    return unfinished.size();
  size_t needed = 0;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (auto call = operand.getDefiningOp<CallOp>())
        if (auto found = llvm::find(unfinished, call); found != unfinished.end())
          needed = std::max<size_t>(needed, found - unfinished.begin() + 1);
  });
  return needed;
}

void insertWait(Operation *before, size_t count, std::deque<CallOp> &unfinished) {
  Values tensors;
  SmallVector<int32_t> types;
  for (; count > 0; --count, unfinished.pop_front()) {
    llvm::append_range(tensors, unfinished.front().getInputs());
    llvm::append_range(tensors, unfinished.front().getResults());
    llvm::append_range(types, unfinished.front().getTypes());
  }
  std::string name = calleeFor({Collective::Wait, 0, int(unfinished.size())});
  OpBuilder ir(before);
  CallOp::create(ir, before->getLoc(), TypeRange(), StringRef(name), tensors, types, nullptr);
}

void awaitIn(Block &block) {
  std::deque<CallOp> unfinished;
  bool isExposed = false;
  for (Operation &op : block) {
    if (size_t needed = isExposed ? unfinished.size() : countNeededBy(&op, unfinished))
      insertWait(&op, needed, unfinished);
    isExposed = needsWait(&op) && llvm::any_of(op.getOperands(), mayBeOverwritten);
    if (needsWait(&op))
      unfinished.push_back(cast<CallOp>(op));
  }
}

} // namespace

void awaitCollectives(func::FuncOp function) {
  llvm::SetVector<Block *> blocks;
  for (Operation *op : graphOpsOf(function))
    if (needsWait(op))
      blocks.insert(op->getBlock());
  for (Block *block : blocks)
    awaitIn(*block);
}

} // namespace tensmith
