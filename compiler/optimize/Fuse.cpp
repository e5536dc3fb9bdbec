#include "compiler/graph/Inline.h"
#include "compiler/graph/Loops.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// Of scalar ops in a kernel. It bounds the time to fuse and to compile one.
constexpr size_t kMaxOps = 256;

size_t sizeOf(Operation *op) {
  size_t count = 0;
  for (Region &region : op->getRegions())
    count += region.front().getOperations().size();
  return count;
}

/// How often a kernel runs `region`, or infinity if its template cannot take arithmetic there.
double runsOf(Region &region) {
  auto op = cast<ComputeOp>(region.getParentOp());
  Exprs extents = op.getDomain().extents();
  if (!isa<ScatterOp>(op) && &region.front() == &op.getResultBlock())
    return estimate(product(op.getShape()));
  if (isa<ContractOp>(op))
    return HUGE_VAL;
  if (auto attention = dyn_cast<AttentionOp>(*op))
    return &region == &attention.getScore()
               ? estimate(product(op.getShape()) * op.getOver()[0]) /
                     estimate(op.getShape()[featureIndexOf(attention).value()])
               : estimate(product(pick(extents, indicesUsedBy(region))));
  return estimate(product(extents));
}

/// Whether `consumer` is the only user of `map`, and would compute each element about once.
bool isWorthInlining(MapOp map, ComputeOp consumer) {
  constexpr double kSlack = 1.25;
  if (map->getBlock() != consumer->getBlock())
    return false;
  double runs = 0;
  for (OpOperand &use : map->getUses()) {
    if (!isa<ReadOp>(use.getOwner()) || consumerOf(use) != consumer)
      return false;
    runs += runsOf(*use.getOwner()->getParentRegion());
  }
  return runs <= kSlack * estimate(product(map.getShape())) * map->getNumResults();
}

void inlineProducers(ComputeOp consumer, DenseSet<Operation *> &erased) {
  for (;;) {
    DenseSet<Operation *> chosen;
    size_t size = sizeOf(consumer);
    for (ReadOp read : readsOf(consumer)) {
      auto map = read.getTensor().getDefiningOp<MapOp>();
      if (!map || chosen.contains(map) || !isWorthInlining(map, consumer) ||
          !hasSmallIndices(read) || !hasSmallIndices(map))
        continue;
      size_t growth = sizeOf(map) * llvm::range_size(map->getUses());
      if (size + growth > kMaxOps)
        continue;
      size += growth;
      chosen.insert(map);
    }
    if (chosen.empty())
      return;
    inlineMaps(consumer, [&](MapOp map) { return chosen.contains(map); });
    erased.insert_range(chosen);
  }
}

void inlineIntoEach(func::FuncOp function, function_ref<bool(Operation *)> isConsumer) {
  DenseSet<Operation *> erased;
  std::vector<Operation *> ops = graphOpsOf(function);
  for (Operation *op : llvm::reverse(ops))
    if (!erased.contains(op) && isConsumer(op))
      inlineProducers(cast<ComputeOp>(op), erased);
}

/// Widening again in each reader costs less than storing and loading the wide copy.
void inlineWidenings(func::FuncOp function) {
  auto isWidening = [](MapOp map) {
    Block &body = map.getBody().front();
    // An integer may lose its zero point on the way.
    return isa<ReadOp>(body.front()) && sizeOf(map) <= 5 &&
           isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(body.front().getNextNode()) &&
           llvm::all_of(llvm::drop_begin(body, 2),
                        llvm::IsaPred<arith::ConstantOp, arith::SubIOp, YieldOp>) &&
           hasSmallIndices(map) && llvm::all_of(map->getUses(), [](OpOperand &use) {
             auto read = dyn_cast<ReadOp>(use.getOwner());
             return read && hasSmallIndices(read) && isa<MapOp, ReduceOp>(consumerOf(use));
           });
  };
  for (Operation *op : graphOpsOf(function))
    if (isa<MapOp, ReduceOp>(op))
      inlineMaps(cast<ComputeOp>(op), isWidening);
  eraseDeadOps(function);
}

/// Whether a piece of a concatenation is made from part of a tensor, and so needs a kernel to
/// itself.
bool isPartOfTensor(Value piece) {
  auto map = piece.getDefiningOp<MapOp>();
  SmallVector<ReadOp> reads = map ? readsOf(map) : SmallVector<ReadOp>();
  return piece.hasOneUse() && reads.size() == 1 && map->getNumResults() == 1 &&
         hasSmallIndices(map) &&
         estimate(typeOf(reads[0].getTensor()).getNumElements()) >
             estimate(typeOf(piece).getNumElements());
}

/// Two such parts that are joined only for a map to read, as in a rotary embedding, become a choice
/// between two reads, which that map can inline.
void chooseBetweenParts(ConcatOp concat) {
  auto read = concat->hasOneUse() ? dyn_cast<ReadOp>(*concat->user_begin()) : nullptr;
  if (!read || !isa<MapOp>(read->getParentOp()) || viewedRead(read->getParentOp()) ||
      concat.getPieces().size() != 2 || !llvm::all_of(concat.getPieces(), isPartOfTensor))
    return;
  OpBuilder builder(concat);
  Values pieces = concat.getPieces();
  MapOp choice = createMap(builder, concat.getLoc(), shapeOf(concat), [&](RegionWriter &writer) {
    Exprs indices = indexRange(shapeOf(concat).size());
    Expr &index = indices[concat.getAxis()];
    Expr beyond = index - shapeOf(pieces[0])[concat.getAxis()];
    Value first = writer.read(pieces[0], indices, {-1 - beyond});
    index = beyond;
    Value second = writer.read(pieces[1], indices, {beyond});
    return Values{arith::SelectOp::create(writer.ir, writer.holds({beyond}), second, first)};
  });
  concat->replaceAllUsesWith(choice);
  concat.erase();
  inlineMaps(choice, [&](MapOp map) { return llvm::is_contained(pieces, map.getResult(0)); });
}

/// If `read` takes each element of its tensor once: the map's indices, in terms of the tensor's.
std::optional<Exprs> invert(ReadOp read) {
  const Exprs &shape = shapeOf(read.getTensor());
  Loops loops(cast<ComputeOp>(read->getParentOp()));
  Expr address = addressOf(read);
  loops.splitDivisions({address});
  loops.dropUnitLoops();
  address = loops.translate(address);

  Expr position = linearize(indexRange(shape.size()), shape), stride = 1;
  Exprs inverse(loops.shape.size());
  for (Order left = orderRange(0, inverse.size()); !left.empty();) {
    auto next =
        llvm::find_if(left, [&](unsigned index) { return address.strideOf(index) == stride; });
    if (next == left.end())
      return std::nullopt;
    inverse[*next] = Domain(shape).simplify(mod(floorDiv(position, stride), loops.shape[*next]));
    address = address - stride * Expr::index(*next);
    stride *= loops.shape[*next];
    left.erase(next);
  }
  if (address != 0 || stride != product(shape))
    return std::nullopt;
  for (Expr &index : loops.indices)
    index = index.substituteIndices(inverse);
  return loops.indices;
}

/// Whether `root` can move down to `map`, which reads it in only one way.
bool canJoin(ComputeOp root, MapOp map, ReadOp read) {
  if (root->getBlock() != map->getBlock() || sizeOf(root) + sizeOf(map) > kMaxOps)
    return false;
  return llvm::all_of(root->getUses(), [&](OpOperand &use) {
    Operation *user = map->getBlock()->findAncestorOpInBlock(*use.getOwner());
    if (user != map)
      return map->isBeforeInBlock(user);
    auto other = cast<ReadOp>(use.getOwner());
    return other.getIndices() == read.getIndices() && other.getGuards().empty() &&
           other.getDynamic().empty();
  });
}

void appendToEpilogue(ComputeOp root, MapOp map, const Exprs &read, const Exprs &inverse) {
  root->moveBefore(map);
  auto isNeededElsewhere = [&](Value result) {
    return llvm::any_of(result.getUses(), [&](OpOperand &use) { return consumerOf(use) != map; });
  };
  SmallVector<OpResult> kept = llvm::filter_to_vector(root->getOpResults(), isNeededElsewhere);
  Block &old = root.getResultBlock();
  Domain domain = root.getDomain();
  fillRegion(*old.getParent(), old.getArgumentTypes(), domain,
             [&](RegionWriter &writer, ValueRange arguments) {
               Values before = writer.copy(old, indexRange(domain.size()), {}, arguments);
               Values after = writer.copy(map.getBody().front(), inverse, {}, {},
                                          [&](ReadOp source, const Exprs &, const Exprs &) {
                                            auto result = dyn_cast<OpResult>(source.getTensor());
                                            return result && result.getOwner() == root
                                                       ? before[result.getResultNumber()]
                                                       : Value();
                                          });
               for (OpResult result : kept)
                 after.push_back(before[result.getResultNumber()]);
               return after;
             });
  root->setLoc(FusedLoc::get(root->getContext(), {root->getLoc(), map.getLoc()}));
  withResults(root, [&](ComputeOp joined) {
    OpBuilder builder(map);
    for (auto [result, source] : llvm::zip(map->getResults(), joined->getResults()))
      replaceByView(builder, result, source, read);
    map.erase();
    for (auto [result, source] : llvm::zip(kept, joined->getResults().take_back(kept.size())))
      result.replaceAllUsesWith(source);
  });
}

void joinProducer(MapOp map) {
  ComputeOp best;
  Exprs bestRead, bestInverse;
  for (ReadOp read : readsOf(map)) {
    Operation *producer = read.getTensor().getDefiningOp();
    if (!isa_and_present<ContractOp, ReduceOp, AttentionOp>(producer) ||
        !canJoin(cast<ComputeOp>(producer), map, read) || (best && producer->isBeforeInBlock(best)))
      continue;
    if (std::optional<Exprs> inverse = invert(read))
      std::tie(best, bestRead, bestInverse) =
          std::tuple(cast<ComputeOp>(producer), read.getIndices(), *inverse);
  }
  if (best)
    appendToEpilogue(best, map, bestRead, bestInverse);
}

} // namespace

// A chain of maps is cheapest in its producer's epilogue, where the elements are in registers, so
// it goes into a consumer only if it has no such producer.
void fuse(func::FuncOp function) {
  inlineWidenings(function);
  for (Operation *op : graphOpsOf(function))
    if (auto concat = dyn_cast<ConcatOp>(op))
      chooseBetweenParts(concat);
  inlineIntoEach(function, llvm::IsaPred<MapOp>);
  for (Operation *op : graphOpsOf(function))
    if (auto map = dyn_cast<MapOp>(op); map && !viewedRead(map))
      joinProducer(map);
  inlineIntoEach(function, llvm::IsaPred<ComputeOp>);
  eraseDeadOps(function);
}

} // namespace tensmith
