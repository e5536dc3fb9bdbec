#include "compiler/plan/Launches.h"

#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

constexpr double kMinRowLength = 8;
constexpr size_t kMaxStages = 8;

bool reducesAlongRows(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce || reduce.getOver().empty() || estimate(reduce.getOver().back()) < kMinRowLength)
    return false;
  unsigned innermost = reduce.getShape().size() + reduce.getOver().size() - 1;
  return llvm::any_of(reduce.getElements().getOps<ReadOp>(),
                      [&](ReadOp read) { return typicalStride(read, innermost) == 1; });
}

/// A loop's next state goes where the current one is, of which other rows may still be needed.
bool mayOverwriteState(Operation *op) {
  return op->getParentOfType<LoopLikeOpInterface>() &&
         !llvm::all_of(op->getUsers(), llvm::IsaPred<ReadOp, ConcatOp>);
}

bool canJoin(const Launch &launch, Operation *next, RowStages allowed) {
  if (launch.stages.size() == kMaxStages || !(isa<MapOp>(next) || reducesAlongRows(next)) ||
      mayOverwriteState(next))
    return false;
  auto stage = cast<ComputeOp>(next);
  std::optional<unsigned> rowRank = launch.rowRankOf(stage);
  if (allowed == RowStages::Statistics &&
      (isa<MapOp>(launch.stages.back()) ||
       (isa<ReduceOp>(next) && product(stage.getShape()) != launch.rows())))
    return false;
  // Few long rows would leave threads idle.
  constexpr double kEnoughRows = 8, kShortWork = 1 << 16;
  Domain domain = stage.getDomain();
  if (!rowRank ||
      (estimate(launch.rows()) < kEnoughRows && estimate(product(domain.extents())) > kShortWork))
    return false;
  Expr row = linearize(indexRange(*rowRank), pick(stage.getShape(), orderRange(0, *rowRank)));
  bool isRelated = false;
  for (ReadOp read : readsOf(next)) {
    auto producer = read.getTensor().getDefiningOp<ComputeOp>();
    if (!llvm::is_contained(launch.stages, producer))
      continue;
    Expr length =
        product(std::span(producer.getShape()).subspan(launch.rowRankOf(producer).value()));
    Expr column = domain.simplify(addressOf(read) - row * length);
    if (!domain.provesNonNegative(column) || !domain.provesNonNegative(length - 1 - column))
      return false;
    isRelated = true;
  }
  return isRelated;
}

} // namespace

Expr Launch::rows() const { return product(ComputeOp(stages.front()).getShape()); }

std::optional<unsigned> Launch::rowRankOf(ComputeOp stage) const {
  for (unsigned rank = 0; rank <= stage.getRank(); ++rank)
    if (product(std::span(stage.getShape()).first(rank)) == rows())
      return rank;
  return std::nullopt;
}

bool Launch::isInternal(Value tensor) const {
  auto isStage = [&](Operation *op) {
    return llvm::is_contained(stages, dyn_cast_if_present<ComputeOp>(op));
  };
  return stages.size() > 1 && isStage(tensor.getDefiningOp()) &&
         llvm::all_of(tensor.getUses(), [&](OpOperand &use) { return isStage(consumerOf(use)); });
}

Launches groupLaunches(func::FuncOp function, RowStages allowed) {
  Launches launches;
  Operation *open = nullptr;
  for (Operation *op : graphOpsOf(function)) {
    if (isa<ConstantOp>(op))
      continue;
    auto stage = dyn_cast<ComputeOp>(op);
    if (stage && open && canJoin(launches[open], op, allowed)) {
      launches[open].stages.push_back(stage);
      continue;
    }
    if (stage)
      launches[op].stages = {stage};
    open = reducesAlongRows(op) ? op : nullptr;
  }
  return launches;
}

} // namespace tensmith
