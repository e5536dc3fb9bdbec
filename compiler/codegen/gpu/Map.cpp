// Maps and scatters. Neighbouring threads take neighbouring runs of the result.
#include "compiler/codegen/gpu/Templates.h"
#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

constexpr int64_t kThreads = 128;

/// The axis along which a large read is contiguous, if it is not so along the last.
std::optional<unsigned> transposedAxisOf(MapOp op) {
  unsigned last = op.getShape().size() - 1;
  for (ReadOp read : op.getBody().getOps<ReadOp>()) {
    if (typicalStride(read, last) <= 2 ||
        4 * estimate(typeOf(read.getTensor()).getNumElements()) < estimate(product(op.getShape())))
      continue;
    for (unsigned axis = 0; axis < last; ++axis)
      if (addressOf(read).strideOf(axis) == Expr(1))
        return axis;
  }
  return std::nullopt;
}

/// An axis along which a thread takes `run` neighbours, and `threads` neighbouring threads do.
struct Direction {
  unsigned axis;
  int64_t run, threads = 1;
};

/// In a transposition, a thread loads a small square by rows and stores it by columns, and its
/// subgroup covers a block of squares. Both sides then use whole cache sectors. Neighbouring
/// workgroups go on along the rows that they load, which keeps to the memory's open pages.
SmallVector<Direction> directionsOf(MapOp op, const Machine &machine) {
  if (op.getShape().empty())
    return {};
  unsigned last = op.getShape().size() - 1;
  auto along = [&](unsigned axis, int64_t threads) {
    int64_t run = runLengthFor(op, axis, machine);
    return Direction{axis, run,
                     std::min(threads, ceilPowerOfTwo(typical(op.getShape()[axis]) / run))};
  };
  if (std::optional<unsigned> other = transposedAxisOf(op))
    return {along(*other, 128), along(last, 8)};
  return {along(last, 1)};
}

} // namespace

void emitMap(KernelWriter &writer, MapOp op) {
  const Exprs &shape = op.getShape();
  SmallVector<Direction> directions = directionsOf(op, writer.machine);
  Exprs grid = shape;
  int64_t perThread = 1;
  for (auto [axis, run, threads] : directions) {
    grid[axis] = ceilDiv(floorDiv(shape[axis], run), threads);
    grid.emplace_back(threads);
    perThread *= run;
  }
  // Several loads in flight hide the memory's latency, once there are threads enough.
  constexpr int64_t kElementsInFlight = 8, kThreadsPerUnit = 2048;
  Expr count = product(grid);
  int64_t repeats = std::clamp<int64_t>(typical(count) / (writer.machine.units * kThreadsPerUnit),
                                        1, std::max<int64_t>(kElementsInFlight / perThread, 1));
  writer.forEachGroup(kThreads, {ceilDiv(count, kThreads * repeats)}, [&](const Exprs &group) {
    std::vector<Point> points;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      Expr position = (group[0] * repeats + repeat) * kThreads + writer.thread;
      Exprs place = writer.domain.simplify(delinearize(position, grid));
      std::vector<Point> own = {{pick(place, orderRange(0, shape.size())), {count - 1 - position}}};
      for (auto [direction, member] :
           llvm::zip(directions, llvm::drop_begin(place, shape.size()))) {
        auto [axis, run, threads] = direction;
        Expr first = (place[axis] * threads + member) * run;
        for (Point point : std::exchange(own, {})) {
          if (threads > 1)
            point.guards.push_back(shape[axis] - 1 - first);
          for (int64_t n = 0; n < run; ++n)
            own.emplace_back(point).indices[axis] = first + n;
        }
      }
      llvm::append_range(points, own);
    }
    evaluate(writer, op.getBody(), points);
  });
}

// `configure` has put first the indices whose steps never meet in one element. Each thread takes
// one point of those, and the steps of the others in order.
void emitScatter(KernelWriter &writer, ScatterOp op) {
  const Exprs &over = op.getOver();
  auto split = over.begin() + op.getIndependent().value_or(0);
  Exprs shared(over.begin(), split), ordered(split, over.end());
  for (WriteOp write : op.getBody().getOps<WriteOp>())
    if (llvm::any_of(write.getTensor().getUsers(), llvm::IsaPred<ReadOp>))
      writer.primitives.makeCoherent(writer.bufferOf(write.getTensor()).memory);
  Expr count = product(shared);
  int64_t threads = count == 1 ? 1 : kThreads;
  writer.forEachGroup(threads, {ceilDiv(count, threads)}, [&](const Exprs &group) {
    Expr position = group[0] * threads + writer.thread;
    writer.when({count - 1 - position}, [&] {
      writer.loops(ordered, {}, [&](const Exprs &steps, ValueRange) {
        Exprs indices = delinearize(position, shared);
        llvm::append_range(indices, steps);
        return evaluateAt(writer, op.getBody(), {indices});
      });
    });
  });
}

} // namespace tensmith::gpu
