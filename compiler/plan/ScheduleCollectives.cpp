//   a = sum(x)  p = f(a)  y = g(z)  b = sum(y)  q = h(b)
// becomes, if the sums are small,
//   y = g(z)  a, b = sum(x, y)  p = f(a)  q = h(b)
// and otherwise
//   a = sum(x)  y = g(z)  b = sum(y)  p = f(a)  q = h(b)
#include "compiler/graph/Inline.h"
#include "compiler/plan/Collectives.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// Below this, a message's latency costs more than copying it next to another.
constexpr double kSmallBytes = 256 << 10, kMostMergedBytes = 4 << 20;
/// Bounds what is gathered ahead of its use, such as the weights of later layers.
constexpr double kMostGatheredBytes = 64 << 20;

bool is(Operation *op, Collective::Kind kind) {
  std::optional<Collective> collective = collectiveOf(op);
  return collective && collective->kind == kind;
}

/// A message is matched with another op, and so may be a collective in a branch, as another rank
/// may take the other one. Those stay as they are.
bool isMovableCollective(Operation *op) {
  std::optional<Collective> collective = collectiveOf(op);
  return collective && collective->needsWait() && collective->kind != Collective::Receive &&
         !op->getParentOfType<scf::IfOp>();
}

bool isMovable(Operation *op) {
  return isa<ComputeOp, ConcatOp, ConstantOp, RenameOp>(op) || isMovableCollective(op);
}

double bytesMadeBy(Operation *op) { return estimate(typeOf(op->getResult(0)).getBytes()); }

/// Of the tensors that `op` uses, in its own block.
SmallVector<Operation *> producersOf(Operation *op) {
  SmallVector<Operation *> producers;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (Operation *producer = operand.getDefiningOp();
          producer && producer->getBlock() == op->getBlock())
        producers.push_back(producer);
  });
  return producers;
}

void askForRankOnce(func::FuncOp function) {
  Operation *first = nullptr;
  for (Operation *op : graphOpsOf(function)) {
    if (!is(op, Collective::Rank))
      continue;
    if (first) {
      op->replaceAllUsesWith(first);
      op->erase();
    } else if (first = op; op != &function.front().front()) {
      op->moveBefore(&function.front().front());
    }
  }
}

void eraseUnread(func::FuncOp function) {
  for (bool hasErased = true; std::exchange(hasErased, false);) {
    eraseDeadOps(function);
    for (Operation *op : graphOpsOf(function))
      if ((isMovableCollective(op) || is(op, Collective::Rank)) && op->use_empty()) {
        op->erase();
        hasErased = true;
      }
  }
}

/// Moves `op` up to its last operand, and first the maps that make those. Frameworks sum gradients
/// after the whole backward pass, though each could leave as soon as it is ready.
void hoist(Operation *op, int depth = 0) {
  constexpr int kDeepest = 3;
  SmallVector<Operation *> producers = producersOf(op);
  for (Operation *producer : producers)
    if (isa<MapOp>(producer) && producer->hasOneUse() && depth < kDeepest)
      hoist(producer, depth + 1);
  Operation *top = op;
  while (top->getPrevNode() && isMovable(top->getPrevNode()) &&
         !llvm::is_contained(producers, top->getPrevNode()))
    top = top->getPrevNode();
  if (top != op)
    op->moveBefore(top);
}

/// Orders a stretch of movable ops, by moving each in turn before `end`.
class Scheduler {
public:
  explicit Scheduler(Operation *end) : end(end) {}

  /// Places all that needs none of the collectives among `ops`, and those; gives the rest.
  std::vector<Operation *> placeRound(ArrayRef<Operation *> ops) {
    std::vector<Operation *> later;
    DenseSet<Operation *> unfinished;
    double gatheredBytes = 0;
    for (Operation *op : ops) {
      if (gatheredBytes > kMostGatheredBytes || llvm::any_of(producersOf(op), [&](Operation *from) {
            return unfinished.contains(from);
          })) {
        unfinished.insert(op);
        later.push_back(op);
        continue;
      }
      if (isMovableCollective(op))
        unfinished.insert(op);
      if (is(op, Collective::AllGather))
        gatheredBytes += bytesMadeBy(op);
      if (is(op, Collective::AllSum) && bytesMadeBy(op) <= kSmallBytes)
        addToBucket(cast<CallOp>(op));
      else
        op->moveBefore(end);
    }
    for (Bucket &bucket : llvm::make_second_range(buckets))
      close(bucket);
    for (auto [old, merged] : std::exchange(replacements, {})) {
      old.replaceAllUsesWith(merged);
      old.getDefiningOp()->erase();
    }
    return later;
  }

private:
  struct Bucket {
    SmallVector<CallOp> sums;
    double bytes = 0;
  };

  void addToBucket(CallOp sum) {
    Bucket &bucket = buckets[{sum.getCalleeAttr(), sum.getTypes().front()}];
    bucket.sums.push_back(sum);
    bucket.bytes += bytesMadeBy(sum);
    if (bucket.bytes >= kMostMergedBytes)
      close(bucket);
  }

  void close(Bucket &bucket) {
    SmallVector<CallOp> sums = std::exchange(bucket, {}).sums;
    if (sums.empty())
      return;
    Values inputs;
    SmallVector<Location> places;
    for (CallOp sum : sums) {
      inputs.push_back(sum.getInputs().front());
      places.push_back(sum.getLoc());
    }
    Collective like = collectiveOf(sums[0]).value();
    like.number = int(sums.size());
    std::string name = calleeFor(like);
    OpBuilder ir(end);
    SmallVector<int32_t> types(2 * sums.size(), sums[0].getTypes().front());
    auto merged = CallOp::create(ir, ir.getFusedLoc(places), ValueRange(inputs).getTypes(),
                                 StringRef(name), inputs, types, nullptr);
    for (auto [sum, result] : llvm::zip(sums, merged.getResults()))
      replacements.emplace_back(sum.getResult(0), result);
  }

  Operation *end;
  /// By name and type.
  llvm::MapVector<std::pair<Attribute, int32_t>, Bucket> buckets;
  /// Put off until a round ends, as it knows the sums by their old calls.
  std::vector<std::pair<Value, Value>> replacements;
};

void schedule(Block &block) {
  std::vector<Operation *> stretch;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (isMovable(op)) {
      stretch.push_back(op);
      continue;
    }
    for (Scheduler scheduler(op); !stretch.empty();)
      stretch = scheduler.placeRound(stretch);
  }
}

} // namespace

void scheduleCollectives(func::FuncOp function) {
  if (llvm::none_of(graphOpsOf(function), [](Operation *op) { return collectiveOf(op); }))
    return;
  askForRankOnce(function);
  eraseUnread(function);
  llvm::SetVector<Block *> blocks;
  // From the last, so that sums which are ready together keep their order.
  auto ops = graphOpsOf(function);
  for (Operation *op : llvm::reverse(ops)) {
    if (!isMovableCollective(op))
      continue;
    blocks.insert(op->getBlock());
    if (is(op, Collective::AllSum) || is(op, Collective::SumScatter))
      hoist(op);
  }
  for (Block *block : blocks)
    schedule(*block);
}

} // namespace tensmith
