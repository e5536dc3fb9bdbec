#include "compiler/codegen/cpu/Nest.h"

#include "compiler/codegen/cpu/Templates.h"
#include "compiler/graph/Loops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// About a microsecond: less is not worth handing to another core.
constexpr double kWorkPerTask = 1 << 15;

/// The extent of the last axis, if it is short, and the results at all its values lie side by side
/// with those of the neighbours along `axis`.
std::optional<int64_t> interleavingOf(MapOp op, unsigned axis) {
  constexpr int64_t kMaxWays = 8;
  std::optional<int64_t> ways = op.getShape().back().constant();
  auto isDense = [&](WriteOp write) {
    const Expr &address = write.getIndices().front();
    return write.getGuards().empty() && address.strideOf(axis) == Expr(*ways) &&
           address.strideOf(axis + 1) == Expr(1);
  };
  bool fits = axis + 2 == op.getShape().size() && ways && *ways > 1 && *ways <= kMaxWays &&
              llvm::all_of(op.getBody().getOps<WriteOp>(), isDense);
  return fits ? ways : std::nullopt;
}

/// The accesses of `region` that are neither the same for all lanes nor side by side.
int64_t countScattered(Region &region, unsigned axis) {
  auto map = dyn_cast<MapOp>(region.getParentOp());
  DenseSet<Value> varying;
  int64_t count = 0;
  for (Operation &op : region.front().without_terminator()) {
    bool varies =
        llvm::any_of(op.getOperands(), [&](Value operand) { return varying.contains(operand); });
    if (auto indexed = dyn_cast<IndexedOp>(op)) {
      varies |= usesIndex(indexed, axis);
      if (isa<ReadOp, WriteOp>(op)) {
        std::optional<Expr> stride = indexed.getIndices().front().strideOf(axis);
        bool isInterleaved = isa<WriteOp>(op) && map && interleavingOf(map, axis);
        count += (stride != Expr(0) && stride != Expr(1) && !isInterleaved) ||
                 llvm::any_of(indexed.getDynamic(),
                              [&](Value operand) { return varying.contains(operand); });
      }
    }
    if (varies)
      varying.insert_range(op.getResults());
  }
  return count;
}

Value interleave(KernelWriter &writer, Values vectors) {
  auto ways = int64_t(vectors.size());
  int64_t width = writer.lanesInUse();
  vectors.resize(llvm::PowerOf2Ceil(ways), vectors.back());
  for (int64_t joined = 2 * width; vectors.size() > 2; joined *= 2) {
    for (size_t n = 0; n < vectors.size(); n += 2)
      vectors[n / 2] = vector::ShuffleOp::create(writer.ir, vectors[n], vectors[n + 1],
                                                 llvm::to_vector(llvm::seq(joined)));
    vectors.truncate(vectors.size() / 2);
  }
  auto source = [&](int64_t n) { return n % ways * width + n / ways; };
  return vector::ShuffleOp::create(writer.ir, vectors[0], vectors[1],
                                   llvm::map_to_vector(llvm::seq(ways * width), source));
}

/// Computes a vector for each value of the last axis, and stores them shuffled together.
void emitInterleaved(KernelWriter &writer, MapOp op, Exprs point, int64_t ways) {
  bool isScalar = writer.lanesInUse() == 1;
  llvm::MapVector<WriteOp, Values> results;
  auto keep = [&](WriteOp write, Value value) {
    results[write].push_back(writer.splat(value, writer.lanesInUse()));
  };
  for (int64_t way = 0; way < ways; ++way) {
    point.back() = way;
    evaluate(writer, op.getBody(), point, {}, {}, {}, isScalar ? nullptr : WriteHook(keep));
  }
  point.back() = 0;
  for (auto &[write, vectors] : results)
    writer.storeVector(interleave(writer, vectors), writer.bufferOf(write.getTensor()),
                       writer.atFirstLane(write.getIndices().front().substituteIndices(point)));
}

} // namespace

double workOf(Region &region) {
  constexpr double kElementaryFunction = 16;
  double work = 0;
  for (Operation &op : region.front().without_terminator())
    if (!isa<arith::ConstantOp>(op))
      work += isa<math::MathDialect>(op.getDialect()) ? kElementaryFunction : 1;
  return work;
}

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
  // A chunk's extent is not constant, so it would end in scalars, which a short axis cannot afford.
  constexpr int64_t kShortAxis = 2048;
  std::optional<int64_t> length = shape[cut].constant();
  bool hasCostlyTail = lanes && lanes->axis == cut && length > chunk && length < kShortAxis &&
                       *length % writer.machine.lanes() != 0;
  Exprs counts = pick(shape, orderRange(0, cut));
  counts.push_back(ceilDiv(shape[cut], chunk));
  writer.forEachTask(counts, [&](const Exprs &task) {
    for (unsigned axis = 0; axis < cut; ++axis)
      std::tie(box.starts[axis], box.extents[axis]) = std::pair(task[axis], 1);
    box.starts[cut] = task[cut] * chunk;
    auto emit = [&](const Expr &extent) {
      box.extents[cut] = writer.domain.simplify(extent);
      body(box);
    };
    Expr left = shape[cut] - box.starts[cut];
    if (!hasCostlyTail)
      return emit(min(chunk, left));
    writer.when({left - chunk}, [&] { emit(chunk); }, [&] { emit(mod(shape[cut], chunk)); });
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
  if (lanes && countScattered(op.getBody(), lanes->axis) == 0 && !interleavingOf(op, lanes->axis))
    lanes->width *= 2;
  std::optional<int64_t> ways = lanes ? interleavingOf(op, lanes->axis) : std::nullopt;
  auto emitBox = [&](Box box) {
    if (ways)
      box.extents.back() = 1;
    forEachPoint(writer, box, lanes, [&](const Exprs &point) {
      if (ways)
        emitInterleaved(writer, op, point, *ways);
      else
        evaluate(writer, op.getBody(), point);
    });
  };
  forEachBox(writer, op.getShape(), workOf(op.getBody()), lanes, emitBox, row);
}

// Updates may fall on one element, so they run in order, on one thread.
void emitScatter(KernelWriter &writer, ScatterOp op) {
  const Exprs &over = op.getOver();
  std::optional<Lanes> lanes;
  // Steps share a vector only if each keeps to its own element of what they write.
  auto movesOn = [&](WriteOp write) {
    return write.getIndices().front().strideOf(over.size() - 1) == Expr(1) &&
           llvm::all_of(write.getTensor().getUsers(), [&](Operation *user) {
             auto access = cast<IndexedOp>(user);
             return access.getIndices() == write.getIndices() &&
                    llvm::equal(access.getDynamic(), write.getDynamic());
           });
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
