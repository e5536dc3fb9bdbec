// Matrix products and convolutions.
//
// All indices that the weights ignore are flattened into rows, and each row of a tile has its own
// pointer, so a convolution needs no im2col buffer: a tap in the padding points at zeros. The sum
// is cut into segments, each a contiguous run of one tap. The loops, from the outside:
//
//   task (batch, block of rows, group of column tiles)
//     block of segments: the rows' part of it stays in L2
//       column tile: its weights stay in L1 or L2, while the next ones are prefetched
//         row tile
#include "compiler/codegen/cpu/Templates.h"
#include "compiler/codegen/cpu/Tile.h"
#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

int64_t knob(const char *name, int64_t value) {
  const char *text = getenv(name);
  return text ? atoll(text) : value;
}

/// For sizes that shape the code, and so cannot wait for a symbol's value.
int64_t fixedPart(const Expr &total, int64_t limit) {
  return evenPart(total, limit).constant().value_or(std::max<int64_t>(limit, 1));
}

class Contraction {
public:
  Contraction(KernelWriter &writer, ContractOp op)
      : writer(writer), op(op), lhs(soleRead(op.getLhs())), rhs(soleRead(op.getRhs())),
        element(lhs.getType()), rank(op.getShape().size()), columns(op.getShape().back()),
        run(op.getOver().back()), taps(op.getOver().begin(), op.getOver().end() - 1) {
    for (unsigned axis = 0; axis + 1 < rank; ++axis)
      (usesIndex(rhs, axis) ? batchAxes : rowAxes).push_back(axis);
    rows = product(pick(op.getShape(), rowAxes));
    tile = chooseTile(writer.machine, rows, columns, bytesOf(element));
    chooseBlocks();
  }

  void emit() {
    RowTiles rowTiles(rows, tile.rows);
    Expr columnTiles = ceilDiv(columns, tile.columns());
    int64_t tileSize = tile.rows * tile.columns();
    Pointer partial = writer.allocate(
        element, depthBlocks == 1 ? tileSize : tileSize * tilesPerBlock * groupSize);
    Exprs counts = pick(op.getShape(), batchAxes);
    llvm::append_values(counts, ceilDiv(rowTiles.count(), tilesPerBlock),
                        ceilDiv(columnTiles, groupSize));
    tilesPerBlock = writer.let(tilesPerBlock, rowTiles.count() + 2);
    groupSize = writer.let(groupSize, columnTiles + 2);
    writer.forEachTask(counts, [&](const Exprs &task) {
      batch.assign(task.begin(), task.end() - 2);
      Expr firstTile = task[batch.size()] * tilesPerBlock, group = task.back();
      Expr tilesHere = writer.domain.simplify(min(tilesPerBlock, rowTiles.count() - firstTile));
      Exprs loops = {depthBlocks, min(groupSize, columnTiles - group * groupSize), tilesHere};
      writer.loops(loops, {}, [&](const Exprs &at, ValueRange) {
        Position position{at[0], group, at[1], at[2], tilesHere};
        Pointer sums = depthBlocks == 1
                           ? partial
                           : writer.advance(partial, (at[1] * tilesPerBlock + at[2]) * tileSize);
        rowTiles.dispatch(writer, firstTile + at[2], [&](const Expr &firstRow, int64_t height) {
          multiply(position, firstRow, {height, tile.vectors, tile.lanes}, sums);
        });
        writer.when({at[0] + 1 - depthBlocks}, [&] {
          Expr firstRow = rowTiles.start(firstTile + at[2]);
          finish(firstRow, min(rowTiles.start(firstTile + at[2] + 1), rows) - firstRow,
                 columnOf(position), sums);
        });
        return Values();
      });
    });
  }

private:
  struct Position {
    Expr depthBlock, group, inGroup, inBlock, tilesInBlock;
  };

  void chooseBlocks() {
    const Machine &machine = writer.machine;
    int64_t bytes = bytesOf(element), depth = typical(product(op.getOver()));
    int64_t maxDepth = knob("KC", 768);
    runLength = llvm::alignTo(fixedPart(run, maxDepth), kUnroll);
    runParts = ceilDiv(run, runLength);
    segments = product(taps) * runParts;
    int64_t segmentDepth = std::min(runLength, typical(run));
    segmentsPerBlock = fixedPart(segments, maxDepth / segmentDepth);
    depthBlocks = max(ceilDiv(segments, segmentsPerBlock), 1);

    int64_t tileBytes = tile.rows * std::min(depth, segmentsPerBlock * segmentDepth) * bytes;
    Expr rowTiles = ceilDiv(rows, tile.rows), columnTiles = ceilDiv(columns, tile.columns());
    streamsWeights = !columns.isConstant() ||
                     depth * typical(columns) * bytes > machine.l2Bytes * knob("SW", 25) / 100;
    // Weights that stay in L2 let each row be read and written once, from end to end.
    tilesPerBlock =
        evenPart(rowTiles, streamsWeights
                               ? machine.l2Bytes * knob("MC", 80) / 100 / tileBytes
                               : std::min<int64_t>(machine.l1Bytes / 2 / tileBytes, knob("MT", 4)));
    Expr widest = !streamsWeights ? columnTiles : depthBlocks == 1 ? 1 : Expr(knob("G", 4));
    constexpr int64_t kEnoughTasks = 16;
    Expr others = product(pick(op.getShape(), batchAxes)) * ceilDiv(rowTiles, tilesPerBlock);
    groupSize = evenPart(columnTiles, min(widest, floorDiv(columnTiles * others, kEnoughTasks)));
  }

  Expr columnOf(const Position &position) {
    return writer.let(position.group * groupSize + position.inGroup,
                      ceilDiv(columns, tile.columns())) *
           tile.columns();
  }

  Exprs indicesOf(const Expr &row, const Expr &column) {
    Exprs indices(rank);
    for (auto [axis, index] : llvm::zip(batchAxes, batch))
      indices[axis] = index;
    for (auto [axis, index] : llvm::zip(rowAxes, delinearize(row, pick(op.getShape(), rowAxes))))
      indices[axis] = index;
    indices.back() = column;
    return indices;
  }

  Exprs startOf(const Expr &segment, const Expr &row, const Expr &column) {
    Exprs indices = indicesOf(row, column);
    llvm::append_range(indices, delinearize(floorDiv(segment, runParts), taps));
    indices.push_back(mod(segment, runParts) * runLength);
    return indices;
  }

  Exprs guardsOf(ReadOp read, const Exprs &indices) {
    Exprs guards;
    for (const Expr &guard : read.getGuards())
      guards.push_back(guard.substituteIndices(indices));
    return writer.domain.simplifyGuards(guards);
  }

  /// Where `read` starts in a segment.
  Pointer addressOf(ReadOp read, const Expr &row, const Expr &column, const Expr &segment) {
    Exprs indices = startOf(segment, row, column);
    return writer.orZeros(writer.advance(writer.bufferOf(read.getTensor()),
                                         read.getIndices().front().substituteIndices(indices)),
                          guardsOf(read, indices));
  }

  /// Whether any of the rows has this segment outside the padding.
  Value anyInside(const Exprs &tileRows, const Expr &segment) {
    Value any = arith::ConstantIntOp::create(writer.ir, 0, 1);
    for (const Expr &row : tileRows)
      any = writer.binary<arith::OrIOp>(writer.holds(guardsOf(lhs, startOf(segment, row, 0))), any);
    return any;
  }

  void prefetchNext(TileOperands &operands, const Position &position, const Expr &segmentInBlock) {
    Expr step = position.depthBlock * groupSize + position.inGroup + 1,
         blocks = floorDiv(step, groupSize);
    Position next{mod(blocks, depthBlocks), position.group + floorDiv(blocks, depthBlocks),
                  mod(step, groupSize)};
    // Past the last column lie the weights of the next kernel.
    Expr firstTile =
        writer.let(next.group * groupSize + next.inGroup, 2 * ceilDiv(columns, tile.columns()) + 1);
    Expr first = firstTile * tile.columns();
    Expr segment = writer.let(next.depthBlock * segmentsPerBlock, segments);
    Expr length = min(runLength, run);
    setPrefetch(
        writer, operands, tile,
        [&](const Expr &column) {
          return addressOf(rhs, 0, floorDiv(first + column, kPanelWidth) * kPanelWidth, segment);
        },
        position.inBlock, position.tilesInBlock, segmentsPerBlock * length,
        segmentInBlock * length);
  }

  void multiply(const Position &position, const Expr &firstRow, const Tile &shape,
                Pointer partial) {
    Values sums = writer.branch(
        {position.depthBlock - 1}, [&] { return loadTile(writer, shape, partial, tile.columns()); },
        [&] { return zeroTile(writer, shape, element); });
    Exprs tileRows;
    for (int64_t row = 0; row < shape.rows; ++row)
      tileRows.push_back(rows.isConstant() ? firstRow + row
                                           : writer.let(min(firstRow + row, rows - 1), rows));
    Expr firstSegment = position.depthBlock * segmentsPerBlock;
    sums = writer.loop(
        min(segmentsPerBlock, segments - firstSegment), sums,
        [&](const Expr &n, ValueRange before) {
          Expr segment = writer.let(firstSegment + n, segments);
          TileOperands operands;
          for (const Expr &row : tileRows)
            operands.rows.push_back(addressOf(lhs, row, 0, segment));
          operands.rowStep = 1;
          operands.rowsAreEven =
              rows.isConstant() && rowAxes.size() == 1 && lhs.getGuards().empty();
          setColumns(writer, operands, shape, columnOf(position), columns,
                     [&](const Expr &column) { return addressOf(rhs, 0, column, segment); });
          operands.depth = min(runLength, run - mod(segment, runParts) * runLength);
          if (streamsWeights && knob("PF", 1))
            prefetchNext(operands, position, n);
          auto accumulate = [&] { return multiplyTile(writer, operands, tile.lanes, before); };
          if (lhs.getGuards().empty())
            return accumulate();
          return writer.branch(anyInside(tileRows, segment), accumulate,
                               [&] { return Values(before); });
        });
    storeTile(writer, shape, sums, partial, tile.columns());
  }

  /// The epilogue is one loop for every height of tile, and leaves the product all the registers.
  void finish(const Expr &firstRow, const Expr &height, const Expr &firstColumn, Pointer sums) {
    auto emitColumns = [&](const Expr &count) {
      writer.loop(height, [&](const Expr &n) {
        Expr row = writer.let(firstRow + n, rows);
        writer.vectorLoop(count, tile.columns(), [&](const Expr &column) {
          evaluate(writer, op.getEpilogue(), indicesOf(row, firstColumn + column),
                   writer.load(sums, n * tile.columns() + column));
        });
      });
    };
    writer.when(
        {columns - tile.columns() - firstColumn}, [&] { emitColumns(tile.columns()); },
        [&] { emitColumns(mod(columns, tile.columns())); });
  }

  KernelWriter &writer;
  ContractOp op;
  ReadOp lhs, rhs;
  Type element;
  unsigned rank;
  Order batchAxes, rowAxes;
  Expr rows, columns, run;
  Exprs taps, batch;
  Tile tile{};

  Expr runParts, segments, depthBlocks, tilesPerBlock, groupSize;
  int64_t runLength = 0, segmentsPerBlock = 0;
  bool streamsWeights = false;
};

} // namespace

void emitContraction(KernelWriter &writer, ContractOp op) { Contraction(writer, op).emit(); }

} // namespace tensmith::cpu
