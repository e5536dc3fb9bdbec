#include "compiler/target/portable/Points.h"

#include "compiler/codegen/LoopWriter.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::portable {
namespace {

// Costs, in the time that an instruction takes for one more lane.
constexpr double kDispatch = 16, kStridedLane = 4, kGatheredLane = 32;
/// Some microseconds.
constexpr double kWorkPerTask = 1 << 16;

double workOf(Region &region) { return double(region.front().getOperations().size()); }

/// Of the accesses of `region` that do not lie side by side along `axis`, for one lane.
double costOfAccesses(Region &region, unsigned axis) {
  DenseSet<Value> varying = valuesVaryingWith(region, axis);
  double cost = 0;
  for (IndexedOp op : region.getOps<IndexedOp>()) {
    if (!isa<ReadOp, WriteOp>(op))
      continue;
    std::optional<Expr> stride = op.getIndices().front().strideOf(axis);
    if (!stride || llvm::any_of(op.getDynamic(), [&](Value v) { return varying.contains(v); }))
      cost += kGatheredLane;
    else if (*stride != 0 && *stride != 1)
      cost += kStridedLane;
  }
  return cost;
}

Exprs countsOf(Exprs shape, Strips strips) {
  if (strips.width > 1)
    shape[strips.axis] = ceilDiv(shape[strips.axis], strips.width);
  return shape;
}

/// `point` is within `countsOf`.
void visit(StripWriter &writer, const Exprs &shape, Strips strips, Exprs point, PointBody body) {
  if (strips.width == 1)
    return body(point);
  writer.withStrip(point[strips.axis], shape[strips.axis], strips.width, [&](const Expr &position) {
    point[strips.axis] = position;
    body(point);
  });
}

} // namespace

uint32_t widthFor(const Expr &extent, uint32_t most, uint32_t multiple) {
  // Every lane is computed, and a size that is not known yet is often small.
  int64_t size = typical(extent);
  if (!extent.isConstant())
    size = std::min<int64_t>(llvm::divideCeil(size, 4), most);
  if (extent == 1 && multiple == kLaneGroup)
    return 1;
  return llvm::alignTo(llvm::divideCeil(size, llvm::divideCeil(size, most)), multiple);
}

DenseSet<Value> valuesVaryingWith(Region &region, unsigned axis) {
  DenseSet<Value> varying;
  region.walk([&](Operation *op) {
    auto indexed = dyn_cast<IndexedOp>(op);
    if ((indexed && usesIndex(indexed, axis)) ||
        llvm::any_of(op->getOperands(), [&](Value operand) { return varying.contains(operand); }))
      varying.insert_range(
          (op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op)->getResults());
  });
  return varying;
}

Strips chooseStrips(Region &region, const Order &candidates) {
  Exprs extents = cast<ComputeOp>(region.getParentOp()).getDomain().extents();
  double work = workOf(region), least = work * kDispatch;
  Strips best;
  for (unsigned axis : llvm::reverse(candidates)) {
    uint32_t width = widthFor(extents[axis]);
    int64_t extent = typical(extents[axis]);
    double strips = double(llvm::divideCeil(extent, width));
    double cost =
        work * strips * (kDispatch + width) / double(extent) + costOfAccesses(region, axis);
    // An outer axis must be clearly better, to make up for the order in which it walks memory.
    if (width > 1 && cost < least * (best.width > 1 ? 0.7 : 1))
      std::tie(least, best) = std::pair(cost, Strips{axis, width});
  }
  return best;
}

double workOf(ComputeOp op) {
  double work = 0;
  for (Region &region : op->getRegions())
    work += workOf(region);
  return work * double(typical(product(op.getOver())));
}

void forEachPoint(StripWriter &writer, const Exprs &shape, Strips strips, PointBody body) {
  writer.loops(countsOf(shape, strips),
               [&](const Exprs &point) { visit(writer, shape, strips, point, body); });
}

void sharePoints(StripWriter &writer, const Exprs &shape, Strips strips, double workPerPoint,
                 PointBody body, const std::optional<Expr> &row) {
  if (row) {
    Exprs rest = shape;
    rest.front() = 1;
    return forEachPoint(writer, rest, strips, [&](Exprs point) {
      point.front() = *row;
      body(point);
    });
  }
  Exprs counts = countsOf(shape, strips);
  Expr total = product(counts);
  int64_t chunk = 1 + int64_t(kWorkPerTask / (workPerPoint * (kDispatch + strips.width)));
  writer.forEachTask({ceilDiv(total, chunk)}, [&](const Exprs &task) {
    Expr first = task.front() * chunk;
    writer.loop(min(chunk, total - first), [&](const Expr &n) {
      visit(writer, shape, strips, writer.split(first + n, counts), body);
    });
  });
}

} // namespace tensmith::portable
