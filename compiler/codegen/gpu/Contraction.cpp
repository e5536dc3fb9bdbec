// Matrix products and convolutions. Rows, columns and the sum are each taken as one flat index, so
// a convolution gathers its tiles straight from the image. While a workgroup multiplies one pair
// of tiles, the next is on its way into registers.
#include "compiler/codegen/gpu/Templates.h"
#include "compiler/codegen/gpu/TileProduct.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

class Contraction {
public:
  Contraction(KernelWriter &writer, ContractOp op)
      : writer(writer), op(op), axes(op), tile(chooseTiling(op, writer.machine).tile),
        rows(pick(op.getShape(), axes.rows)), columns(pick(op.getShape(), axes.columns)),
        tiles(writer, tile, yieldedBy(op.getLhs()).front().getType(),
              {runsAlongDepth(op.getLhs(), axes.rows), runsAlongDepth(op.getRhs(), axes.columns)}) {
    tiles.allocate(Left, 2);
    tiles.allocate(Right, 2);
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
      batch = pick(group, orderRange(0, rank));
      firstRow = (group[rank] * band + group[rank + 2]) * tile.rows;
      firstColumn = group[rank + 1] * tile.columns;
      tiles.forEachResult(sum(), runLengthOfResults(),
                          [&](ArrayRef<ResultRun> runs) { finish(runs); });
    });
  }

private:
  bool runsAlongDepth(Region &region, const Order &lines) {
    unsigned last = op.getShape().size() + op.getOver().size() - 1;
    return isDenserAlong(region, last, lines.empty() ? std::nullopt : std::optional(lines.back()));
  }

  int64_t runLengthOfResults() {
    int64_t bytes = 1;
    for (WriteOp write : op.getEpilogue().getOps<WriteOp>())
      bytes = std::max(bytes, bytesOf(write.getValue().getType()));
    return bytes < kWordBytes ? 8 : 4;
  }

  Exprs indicesOf(const Exprs &row, const Exprs &column, const Exprs &depth) {
    Exprs indices(op.getShape().size());
    for (auto [order, values] : {std::pair(&axes.batch, &std::as_const(batch)),
                                 {&axes.rows, &row},
                                 {&axes.columns, &column}})
      for (auto [axis, value] : llvm::zip(*order, *values))
        indices[axis] = value;
    llvm::append_range(indices, depth);
    indices.resize(op.getShape().size() + op.getOver().size());
    return indices;
  }

  std::array<Values, 2> fetch(const Expr &step) {
    Span depth{op.getOver(), step * tile.depth};
    auto ofLeft = [&](const Exprs &row, const Exprs &k) { return indicesOf(row, {}, k); };
    auto ofRight = [&](const Exprs &column, const Exprs &k) { return indicesOf({}, column, k); };
    return {tiles.fetch(Left, {op.getLhs(), {rows, firstRow}, depth, ofLeft}),
            tiles.fetch(Right, {op.getRhs(), {columns, firstColumn}, depth, ofRight})};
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

  void finish(ArrayRef<ResultRun> runs) {
    std::vector<Point> points;
    for (const ResultRun &run : runs) {
      int64_t length = std::ssize(run.values);
      Expr row = firstRow + run.row, column = firstColumn + run.column;
      Exprs ofRow = writer.domain.simplify(delinearize(row, rows));
      bool isWhole = isMultipleOf(columns.back(), length);
      for (auto [n, ofColumn] :
           llvm::enumerate(indicesOfRun(floorDiv(column, length), length, columns)))
        points.push_back(
            {indicesOf(ofRow, ofColumn, {}),
             {product(rows) - 1 - row, product(columns) - 1 - column - (isWhole ? 0 : int64_t(n))},
             {run.values[n]}});
    }
    evaluate(writer, op.getEpilogue(), points);
  }

  KernelWriter &writer;
  ContractOp op;
  ProductAxes axes;
  Tile tile;
  Exprs rows, columns, batch;
  TileProduct tiles;
  Expr firstRow, firstColumn;
};

} // namespace

void emitContraction(KernelWriter &writer, ContractOp op) { Contraction(writer, op).emit(); }

} // namespace tensmith::gpu
