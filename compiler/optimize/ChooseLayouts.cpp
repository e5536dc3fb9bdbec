// Tensors are row-major, so a layout is an order of an op's indices. Contractions put their columns
// last, which makes convolutions channels-last, and other ops follow what they read.
#include "compiler/graph/Inline.h"
#include "compiler/graph/Loops.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

Order axesOtherThanOnes(const Exprs &shape) {
  Order axes = orderRange(0, shape.size());
  std::erase_if(axes, [&](unsigned axis) { return shape[axis] == 1; });
  return axes;
}

void moveLast(Order &order, unsigned index) {
  std::erase(order, index);
  order.push_back(index);
}

/// `axes` in the order of the widest of `reads`. Those that it ignores keep their places.
Order followReads(ArrayRef<ReadOp> reads, const Exprs &shape, Order axes) {
  Order best;
  std::tuple<bool, double, bool> bestRank;
  for (ReadOp read : reads) {
    Order order = orderByStride(read, axes);
    // On a tie, an order that some contraction chose beats the one that the model was written in.
    std::tuple rank(!isConstant(read), estimate(product(pick(shape, order))),
                    !llvm::is_sorted(order));
    if (rank > bestRank)
      std::tie(best, bestRank) = std::tie(order, rank);
  }
  auto next = best.begin();
  for (unsigned &axis : axes)
    if (llvm::is_contained(best, axis))
      axis = *next++;
  return axes;
}

bool readsOnlyConstants(Region &region) {
  return llvm::all_of(region.getOps<ReadOp>(), isConstant);
}

Order layOutContraction(ContractOp op, Order axes) {
  if (readsOnlyConstants(op.getLhs()) && !readsOnlyConstants(op.getRhs())) {
    Region spare;
    spare.takeBody(op.getLhs());
    op.getLhs().takeBody(op.getRhs());
    op.getRhs().takeBody(spare);
  }
  auto isColumn = [&](unsigned axis) {
    return usesIndex(op.getRhs(), axis) && !usesIndex(op.getLhs(), axis);
  };
  Order columns = axes;
  std::erase_if(columns, std::not_fn(isColumn));
  if (columns.empty())
    return followReads(llvm::to_vector(op.getLhs().getOps<ReadOp>()), op.getShape(), axes);
  // Groups of channels then lie side by side, as in an ungrouped convolution.
  if (readsOnlyConstants(op.getRhs()))
    std::ranges::stable_partition(axes,
                                  [&](unsigned axis) { return !usesIndex(op.getRhs(), axis); });
  constexpr double kWideEnough = 32;
  auto width = [&](unsigned axis) { return std::min(estimate(op.getShape()[axis]), kWideEnough); };
  moveLast(axes, std::ranges::max(llvm::reverse(columns), {}, width));
  return axes;
}

/// Whether a map's results go only to the outside, or to larger maps whose results do. A
/// transposition is cheapest where the tensor is smallest. Each reader is `seen` only once.
bool needsModelOrder(Operation *op, DenseSet<Operation *> &seen) {
  auto map = dyn_cast<MapOp>(op);
  return map && llvm::all_of(map->getUsers(), [&](Operation *user) {
           auto reader = isa<ReadOp>(user) ? dyn_cast<MapOp>(user->getParentOp()) : nullptr;
           if (!reader)
             return !isa<ReadOp, ConcatOp>(user);
           return estimate(product(reader.getShape())) >= 2 * estimate(product(map.getShape())) &&
                  (!seen.insert(reader.getOperation()).second || needsModelOrder(reader, seen));
         });
}

Order chooseOrder(ComputeOp op) {
  Order axes = axesOtherThanOnes(op.getShape());
  if (auto contract = dyn_cast<ContractOp>(*op))
    return layOutContraction(contract, axes);
  if (DenseSet<Operation *> seen; needsModelOrder(op, seen))
    return axes;
  axes = followReads(llvm::to_vector(op->getRegion(0).getOps<ReadOp>()), op.getShape(), axes);
  if (auto attention = dyn_cast<AttentionOp>(*op))
    moveLast(axes, featureIndexOf(attention).value());
  return axes;
}

void layOut(ComputeOp op) {
  Exprs extents = op.getDomain().extents();
  Order axes = chooseOrder(op), order = axes, over = orderRange(op.getRank(), extents.size());
  if (isa<ReduceOp>(op))
    over = followReads(llvm::to_vector(op->getRegion(0).getOps<ReadOp>()), extents, over);
  llvm::append_range(order, over);
  if (order == orderRange(0, extents.size()))
    return;
  Loops loops(op);
  loops.reorder(order);
  Exprs indices = pick(indexRange(op.getRank()), axes);
  loops.applyTo(op);
  withResults(op, [&](ComputeOp reordered) {
    OpBuilder builder(op);
    for (auto [result, source] : llvm::zip(op->getResults(), reordered->getResults()))
      replaceByView(builder, result, source, indices);
  });
}

void layOut(ConcatOp concat) {
  const Exprs &shape = shapeOf(concat);
  unsigned axis = concat.getAxis();
  SmallVector<ReadOp> reads;
  for (Value piece : concat.getPieces())
    if (ReadOp read = viewedRead(piece.getDefiningOp()))
      reads.push_back(read);
  Order axes = followReads(reads, shape, axesOtherThanOnes(shape));
  if (axes == orderRange(0, shape.size()) || !llvm::is_contained(axes, axis))
    return;

  OpBuilder builder(concat);
  Exprs original(shape.size());
  for (auto [position, index] : llvm::enumerate(axes))
    original[index] = Expr::index(position);
  Values pieces;
  for (Value piece : concat.getPieces()) {
    Value view = createView(builder, concat.getLoc(), pick(shapeOf(piece), axes), piece, original);
    inlineViews(cast<ComputeOp>(view.getDefiningOp()));
    bool isSame = isReshape(view.getDefiningOp()) &&
                  viewedRead(view.getDefiningOp()).getTensor().getType() == view.getType();
    pieces.push_back(isSame ? viewedRead(view.getDefiningOp()).getTensor() : view);
  }
  Value joined =
      ConcatOp::create(builder, concat.getLoc(),
                       graph::TensorType::get(pick(shape, axes), typeOf(concat).getElementType()),
                       pieces, llvm::find(axes, axis) - axes.begin());
  replaceByView(builder, concat, joined, pick(indexRange(shape.size()), axes));
  concat.erase();
}

} // namespace

void chooseLayouts(func::FuncOp function) {
  for (Operation *op : graphOpsOf(function)) {
    if (auto concat = dyn_cast<ConcatOp>(op))
      layOut(concat);
    else if (isa<MapOp, ReduceOp, ContractOp, AttentionOp>(op) && !viewedRead(op))
      layOut(cast<ComputeOp>(op));
  }
  eraseDeadOps(function);
}

} // namespace tensmith
