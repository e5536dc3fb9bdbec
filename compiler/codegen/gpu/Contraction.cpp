// Matrix products and convolutions. Rows, columns and the sum are each taken as one flat index, so
// a convolution gathers its tiles straight from the image. While a workgroup multiplies one pair
// of tiles, the next is on its way into registers, or the next few straight into shared memory.
#include "compiler/codegen/gpu/Templates.h"
#include "compiler/codegen/gpu/TileProduct.h"
#include "compiler/codegen/gpu/hopper/Templates.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

class Contraction {
public:
  Contraction(KernelWriter &writer, ContractOp op, const Tile &tile)
      : writer(writer), op(op), axes(op), tile(tile), rows(pick(op.getShape(), axes.rows)),
        columns(pick(op.getShape(), axes.columns)),
        tiles(writer, tile, op.getLhs(),
              {runsAlongDepth(op.getLhs(), axes.rows), runsAlongDepth(op.getRhs(), axes.columns)}) {
    tiles.allocate(Left, tile.stages);
    tiles.allocate(Right, tile.stages);
    writer.sharedTop = 0;
    tiles.allocateResults();
  }

  void emit() {
    // Workgroups that run together cover a block of the result, whose operands stay in the cache.
    constexpr int64_t kBand = 8;
    Expr down = ceilDiv(product(rows), tile.rows);
    int64_t band = isMultipleOf(down, kBand) ? kBand : 1;
    Exprs counts = pick(op.getShape(), axes.batch);
    llvm::append_values(counts, floorDiv(down, band), ceilDiv(product(columns), tile.columns),
                        band);
    writer.forEachGroup(tile.threads, counts, [&](const Exprs &group) {
      size_t rank = axes.batch.size();
      matrix.emplace(op, pick(group, orderRange(0, rank)));
      firstRow = (group[rank] * band + group[rank + 2]) * tile.rows;
      firstColumn = group[rank + 1] * tile.columns;
      int64_t length = resultBytesOf(op.getEpilogue()) < kWordBytes ? 8 : 4;
      tiles.forEachResult(
          isCopied() ? sumByCopies() : sum(), length,
          [&](ArrayRef<ResultRun> runs) { matrix->finish(writer, firstRow, firstColumn, runs); });
    });
  }

private:
  bool isCopied() const { return tile.stages > 2; }

  bool runsAlongDepth(Region &region, const Order &lines) {
    if (std::optional<DirectRead> direct = directReadOf(region, lines, axes.depth))
      return direct->runsAlongDepth;
    unsigned last = op.getShape().size() + op.getOver().size() - 1;
    return isDenserAlong(region, last, lines.empty() ? std::nullopt : std::optional(lines.back()));
  }

  void forEachOperand(const Expr &step, function_ref<void(Side, const OperandTile &)> take) {
    Span depth{op.getOver(), step * tile.depth};
    auto ofLeft = [&](const Exprs &row, const Exprs &k) { return matrix->indicesOf(row, {}, k); };
    auto ofRight = [&](const Exprs &line, const Exprs &k) {
      return matrix->indicesOf({}, line, k);
    };
    take(Left, {op.getLhs(), {rows, firstRow}, depth, ofLeft});
    take(Right, {op.getRhs(), {columns, firstColumn}, depth, ofRight});
  }

  std::array<Values, 2> fetch(const Expr &step) {
    std::array<Values, 2> fetched;
    forEachOperand(step, [&](Side side, const OperandTile &operand) {
      fetched[side] = tiles.fetch(side, operand);
    });
    return fetched;
  }

  void stage(const std::array<Values, 2> &fetched, const Expr &step) {
    for (Side side : {Left, Right})
      tiles.stage(side, fetched[side], mod(step, 2));
    writer.primitives.barrier();
  }

  Values sum() {
    Expr lastStep = max(ceilDiv(product(op.getOver()), tile.depth) - 1, 0);
    stage(fetch(0), 0);
    Values sums = writer.loop(lastStep, tiles.zeros(), [&](const Expr &step, ValueRange before) {
      std::array<Values, 2> next = fetch(step + 1);
      Values after = tiles.accumulate(before, mod(step, 2));
      stage(next, step + 1);
      return after;
    });
    return tiles.accumulate(sums, mod(lastStep, 2));
  }

  Values sumByCopies() {
    Primitives &primitives = writer.primitives;
    auto copy = [&](const Expr &step) {
      forEachOperand(step, [&](Side side, const OperandTile &operand) {
        tiles.startCopy(side, operand, mod(step, tile.stages));
      });
      primitives.endBatchOfCopies();
    };
    for (int64_t step = 0; step < tile.stages - 1; ++step)
      copy(step);
    Expr steps = ceilDiv(product(op.getOver()), tile.depth);
    Values sums = writer.loop(steps, tiles.zeros(), [&](const Expr &step, ValueRange before) {
      primitives.awaitCopies(tile.stages - 2);
      primitives.barrier();
      copy(step + tile.stages - 1);
      return tiles.accumulate(before, mod(step, tile.stages));
    });
    primitives.awaitCopies(0);
    return sums;
  }

  KernelWriter &writer;
  ContractOp op;
  ProductAxes axes;
  Tile tile;
  Exprs rows, columns;
  TileProduct tiles;
  std::optional<ProductMatrix> matrix;
  Expr firstRow, firstColumn;
};

} // namespace

void emitContraction(KernelWriter &writer, ContractOp op) {
  Tile tile = recordedTile(op);
  // An operand may have lost its alignment since, by a place in a concatenation.
  if (tile.stages > 2 && !Problem(op, writer.machine).isDirect)
    tile = rankTilings(op, writer.machine).front().tile;
  tile.consumers > 0 ? hopper::emitContraction(writer, op, tile)
                     : Contraction(writer, op, tile).emit();
}

} // namespace tensmith::gpu
