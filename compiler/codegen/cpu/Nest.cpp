#include "compiler/codegen/cpu/Nest.h"

#include "compiler/codegen/cpu/Templates.h"
#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// About a microsecond: less is not worth handing to another core.
constexpr double kWorkPerTask = 1 << 15;

double workOf(Region &region) {
  constexpr double kElementaryFunction = 16;
  double work = 0;
  for (Operation &op : region.front().without_terminator())
    if (!isa<arith::ConstantOp>(op))
      work += isa<math::MathDialect>(op.getDialect()) ? kElementaryFunction : 1;
  return work;
}

/// The accesses of `region` that are neither the same for all lanes nor side by side.
int64_t countScattered(Region &region, unsigned axis) {
  DenseSet<Value> varying;
  int64_t count = 0;
  for (Operation &op : region.front().without_terminator()) {
    bool varies =
        llvm::any_of(op.getOperands(), [&](Value operand) { return varying.contains(operand); });
    if (auto indexed = dyn_cast<IndexedOp>(op)) {
      varies |= usesIndex(indexed, axis);
      if (isa<ReadOp, WriteOp>(op)) {
        std::optional<Expr> stride = indexed.getIndices().front().strideOf(axis);
        count += (stride != Expr(0) && stride != Expr(1)) ||
                 llvm::any_of(indexed.getDynamic(),
                              [&](Value operand) { return varying.contains(operand); });
      }
    }
    if (varies)
      varying.insert_range(op.getResults());
  }
  return count;
}

} // namespace

double workOf(ComputeOp op) {
  double last = workOf(op->getRegions().back());
  if (op->getNumRegions() == 1)
    return last;
  return last + (workOf(op->getRegion(0)) + 1) * double(typical(product(op.getOver())));
}

std::optional<Lanes> chooseLanes(const Machine &machine, Region &region,
                                 ArrayRef<unsigned> candidates) {
  constexpr double kScatteredElement = 1.5;
  Exprs extents = cast<ComputeOp>(region.getParentOp()).getDomain().extents();
  double work = workOf(region) + 2, least = work;
  std::optional<Lanes> best;
  for (unsigned axis : llvm::reverse(candidates)) {
    int64_t extent = typical(extents[axis]);
    double vectors = double(llvm::divideCeil(extent, machine.lanes()));
    double cost =
        work * vectors / double(extent) + kScatteredElement * double(countScattered(region, axis));
    // An outer axis must be clearly better, to make up for the order in which it walks memory.
    if (cost < least * (best ? 0.7 : 1))
      std::tie(least, best) = std::pair(cost, Lanes{axis, machine.lanes()});
  }
  return best;
}

void forEachBox(KernelWriter &writer, const Exprs &shape, double workPerPoint,
                std::optional<Lanes> lanes, function_ref<void(const Box &)> body,
                const std::optional<Expr> &row) {
  Box box{Exprs(shape.size()), shape};
  if (row) {
    std::tie(box.starts[0], box.extents[0]) = std::pair(*row, 1);
    return body(box);
  }
  if (shape.empty())
    return writer.forEachTask({1}, [&](const Exprs &) { body(box); });

  // Axes after the cut are whole in each task, and those before it have one value.
  unsigned cut = shape.size() - 1;
  double work = workPerPoint;
  for (; cut > 0; --cut) {
    double wider = work * double(typical(shape[cut]));
    if (wider > 2 * kWorkPerTask && (!lanes || cut <= lanes->axis))
      break;
    work = wider;
  }
  auto chunk = std::max<int64_t>(int64_t(kWorkPerTask / std::max(work, 1.0)), 1);
  if (lanes && lanes->axis == cut)
    chunk = llvm::alignTo(chunk, std::max(lanes->width, kPanelWidth));
  Exprs counts = pick(shape, orderRange(0, cut));
  counts.push_back(ceilDiv(shape[cut], chunk));
  writer.forEachTask(counts, [&](const Exprs &task) {
    for (unsigned axis = 0; axis < cut; ++axis)
      std::tie(box.starts[axis], box.extents[axis]) = std::pair(task[axis], 1);
    box.starts[cut] = task[cut] * chunk;
    box.extents[cut] = writer.domain.simplify(min(chunk, shape[cut] - box.starts[cut]));
    body(box);
  });
}

void forEachPoint(KernelWriter &writer, const Box &box, std::optional<Lanes> lanes,
                  function_ref<void(const Exprs &)> body) {
  Exprs point = box.starts;
  std::function<void(unsigned)> nest = [&](unsigned axis) {
    if (axis == point.size())
      return body(point);
    auto step = [&](const Expr &offset) {
      point[axis] = box.starts[axis] + offset;
      nest(axis + 1);
    };
    if (lanes && lanes->axis == axis)
      writer.vectorLoop(box.extents[axis], lanes->width, step);
    else
      writer.loop(box.extents[axis], step);
  };
  nest(0);
}

void emitMap(KernelWriter &writer, MapOp op, const std::optional<Expr> &row) {
  std::optional<Lanes> lanes =
      chooseLanes(writer.machine, op.getBody(), orderRange(row.has_value(), op.getShape().size()));
  // Two vectors a step hide the latency of a long chain, and halve the cost of a short loop.
  if (lanes && countScattered(op.getBody(), lanes->axis) == 0)
    lanes->width *= 2;
  auto emitBox = [&](const Box &box) {
    forEachPoint(writer, box, lanes,
                 [&](const Exprs &point) { evaluate(writer, op.getBody(), point); });
  };
  forEachBox(writer, op.getShape(), workOf(op.getBody()), lanes, emitBox, row);
}

// Updates may fall on one element, so they run in order, on one thread.
void emitScatter(KernelWriter &writer, ScatterOp op) {
  const Exprs &over = op.getOver();
  std::optional<Lanes> lanes;
  auto movesOn = [&](WriteOp write) {
    return write.getIndices().front().strideOf(over.size() - 1) == Expr(1);
  };
  if (!over.empty() && countScattered(op.getBody(), over.size() - 1) == 0 &&
      llvm::all_of(op.getBody().getOps<WriteOp>(), movesOn))
    lanes = Lanes{unsigned(over.size() - 1), writer.machine.lanes()};
  writer.forEachTask({1}, [&](const Exprs &) {
    forEachPoint(writer, {Exprs(over.size()), over}, lanes,
                 [&](const Exprs &point) { evaluate(writer, op.getBody(), point); });
  });
}

} // namespace tensmith::cpu
