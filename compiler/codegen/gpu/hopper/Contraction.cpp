// A workgroup stays on its unit for tile after tile, so the producer loads the next tile's operands
// during the epilogue of this one. Consumers that take turns overlap it with multiplying too.
#include "compiler/codegen/gpu/Ptx.h"
#include "compiler/codegen/gpu/hopper/Pipeline.h"
#include "compiler/codegen/gpu/hopper/Templates.h"
#include "compiler/codegen/gpu/hopper/Tiling.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu::hopper {
namespace {

class Contraction {
public:
  Contraction(KernelWriter &writer, ContractOp op, const Tile &tile)
      : writer(writer), op(op), axes(op), tile(tile), stores(storesOf(op, tile.columns)),
        steps(ceilDiv(product(op.getOver()), tile.depth)),
        wgmma(writer, halfOperandOf(op.getLhs()).getType()),
        left(writer, directReadOf(op.getLhs(), axes.rows, axes.depth).value(), tile.rows,
             tile.depth),
        right(writer, directReadOf(op.getRhs(), axes.columns, axes.depth).value(), tile.columns,
              tile.depth, stores == Stores::Wide, tile.cluster),
        pipeline(writer, {tile.consumers, tile.occupancy, tile.cluster}),
        ring(pipeline, {&left, &right}, tile.stages, tile.takesTurns ? 1 : tile.consumers) {}

  void emit() {
    // Workgroups that run together cover a square of the result, whose operands stay in the cache.
    Expr down = ceilDiv(product(pick(op.getShape(), axes.rows)), tile.rows * tile.cluster);
    band = 2048 / tile.rows / tile.cluster;
    while (!isMultipleOf(down, band))
      band /= 2;
    counts = pick(op.getShape(), axes.batch);
    llvm::append_values(counts, floorDiv(down, band),
                        ceilDiv(product(pick(op.getShape(), axes.columns)), tile.columns), band);
    if (stores == Stores::InRows)
      exchange =
          writer.allocateShared(writer.ir.getF32Type(), tile.consumers * Wgmma::kExchangeWords);
    writer.resources.isPersistent = true;
    pipeline.run(
        product(counts), &ring, [&] { prefetch(); }, [&] { produce(); }, [&] { consume(); });
  }

private:
  struct Position {
    ProductMatrix matrix;
    Expr firstRow, firstColumn;

    TileLoader::Place placeOf(const Expr &firstLine, const Expr &firstDepth) const {
      return {matrix.indicesOf({}, {}, {}), firstLine, firstDepth};
    }
  };

  Position positionOf(const Expr &n) {
    Exprs at = delinearize(pipeline.task(n), counts);
    for (auto [coordinate, count] : llvm::zip(at, counts))
      coordinate = writer.let(coordinate, count);
    size_t rank = axes.batch.size();
    Expr down = (at[rank] * band + at[rank + 2]) * tile.cluster + pipeline.rank;
    return {{op, pick(at, orderRange(0, rank))}, down * tile.rows, at[rank + 1] * tile.columns};
  }

  /// The right operand is usually weights, which a short launch would else wait on memory for.
  void prefetch() {
    constexpr int64_t kMostSteps = 24;
    if (!right.usesEngine() || typical(product(counts)) > 2 * writer.machine.units)
      return;
    Position at = positionOf(0);
    writer.when({-at.firstRow}, [&] {
      writer.loop(min(steps, kMostSteps), [&](const Expr &step) {
        right.prefetchBox(at.placeOf(at.firstColumn, step * tile.depth));
      });
    });
  }

  void produce() {
    writer.loop(pipeline.taskCount, [&](const Expr &n) {
      Position at = positionOf(n);
      writer.loop(steps, [&](const Expr &step) {
        ring.fill(n * steps + step, {at.placeOf(at.firstRow, step * tile.depth),
                                     at.placeOf(at.firstColumn, step * tile.depth)});
      });
    });
  }

  void consume() {
    if (!tile.takesTurns)
      return writer.loop(pipeline.taskCount, [&](const Expr &n) { finish(n, multiply(n)); });
    writer.loop(floorDiv(pipeline.taskCount + 1 - pipeline.consumer, 2), [&](const Expr &own) {
      Expr n = 2 * own + pipeline.consumer;
      writer.when({n - 1}, [&] { signal("sync", pipeline.consumer); });
      finish(n, multiply(n));
    });
  }

  /// Of the barrier at which a consumer waits for its turn.
  void signal(const std::string &action, const Expr &consumer) {
    emitPtx(writer.ir, {"bar." + action + " $0, 256;", {writer.valueOf(consumer + 1)}});
  }

  int64_t ownRows() const { return tile.takesTurns ? tile.rows : tile.rows / tile.consumers; }
  Expr firstOwnRow() const { return tile.takesTurns ? 0 : pipeline.consumer * ownRows(); }
  int64_t sumsPerBlock() const { return kRows * tile.columns / kWarpgroup; }

  Values multiply(const Expr &n) {
    Values zeros(ownRows() / kRows * sumsPerBlock(), writer.constant(writer.ir.getF32Type(), 0));
    Values sums = writer.loop(steps, zeros, [&](const Expr &step, ValueRange before) {
      Expr turn = n * steps + step;
      std::vector<SharedTile> tiles = ring.await(turn);
      Values after;
      for (int64_t row = 0; row < ownRows(); row += kRows)
        llvm::append_range(after,
                           wgmma.multiply(tiles[0], firstOwnRow() + row, tiles[1], tile.depth,
                                          before.slice(after.size(), sumsPerBlock())));
      // One step stays in flight, so that the tensor cores never wait for the next.
      wgmma.commit();
      wgmma.await(1);
      writer.when({step - 1}, [&] { ring.release(writer.let(turn - 1, kMostElements)); });
      return after;
    });
    writer.when({tile.takesTurns ? pipeline.taskCount - 2 - n : -1},
                [&] { signal("arrive", 1 - pipeline.consumer); });
    sums = wgmma.await(0, sums);
    writer.when({steps - 1}, [&] { ring.release(writer.let((n + 1) * steps - 1, kMostElements)); });
    return sums;
  }

  void finish(const Expr &n, ValueRange sums) {
    int64_t batch = epilogueBatchOf(tile, !left.usesEngine() || !right.usesEngine());
    Position at = positionOf(n);
    for (int64_t row = 0; row < ownRows(); row += kRows) {
      ValueRange block = sums.slice(row / kRows * sumsPerBlock(), sumsPerBlock());
      for (int64_t done = 0; done < sumsPerBlock(); done += batch)
        at.matrix.finish(writer, at.firstRow + firstOwnRow() + row, at.firstColumn + 2 * done,
                         runsOf(block.drop_front(done).take_front(batch)));
    }
  }

  std::vector<ResultRun> runsOf(ValueRange sums) {
    if (stores != Stores::InRows)
      return wgmma.runsOf(pipeline.member, sums, stores == Stores::Wide ? kQuadHalves : 2,
                          right.isPermuted());
    Array own = exchange;
    own.start += pipeline.consumer * Wgmma::kExchangeWords;
    return wgmma.rowsOf(pipeline.member, sums, own);
  }

  KernelWriter &writer;
  ContractOp op;
  ProductAxes axes;
  Tile tile;
  Stores stores;
  Expr steps;
  Wgmma wgmma;
  TileLoader left, right;
  Pipeline pipeline;
  Ring ring;
  Array exchange;
  /// Of tasks, along each axis of theirs.
  Exprs counts;
  int64_t band = 1;
};

} // namespace

void emitContraction(KernelWriter &writer, ContractOp op, const Tile &tile) {
  Contraction(writer, op, tile).emit();
}

} // namespace tensmith::gpu::hopper
