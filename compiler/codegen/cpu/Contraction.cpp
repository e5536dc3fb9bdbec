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
#include "compiler/codegen/cpu/IntegerRow.h"
#include "compiler/codegen/cpu/Templates.h"
#include "compiler/graph/Loops.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// Of the sum in one block, in steps.
constexpr int64_t kMaxDepth = 768;
/// Up to this depth, storing the results is much of a product's time.
constexpr int64_t kShallowDepth = 96;

/// For sizes that shape the code, and so cannot wait for a symbol's value.
int64_t fixedPart(const Expr &total, int64_t limit) {
  return evenPart(total, limit).constant().value_or(std::max<int64_t>(limit, 1));
}

class Contraction {
public:
  Contraction(KernelWriter &writer, ContractOp op)
      : writer(writer), op(op), dot(Dot::of(op, writer.machine)),
        lhs(*op.getLhs().getOps<ReadOp>().begin()), weights(writer, op, dot),
        element(yieldedBy(op.getLhs()).front().getType()), rank(op.getShape().size()),
        columns(op.getShape().back()), run(op.getOver().back()),
        taps(op.getOver().begin(), op.getOver().end() - 1) {
    for (unsigned axis = 0; axis + 1 < rank; ++axis)
      (usesIndex(op.getRhs(), axis) ? batchAxes : rowAxes).push_back(axis);
    rows = product(pick(op.getShape(), rowAxes));
    tile = chooseTile(writer.machine, dot, rows, columns);
    if (weights.needDecoding() && rows == 1)
      tile.vectors = std::min(tile.vectors, Columns::kMostDecodedVectors);
    chooseBlocks();
  }

  void emit() {
    RowTiles rowTiles(rows, tile.rows);
    Expr columnTiles = ceilDiv(columns, tile.columns());
    int64_t tileSize = tile.rows * tile.columns();
    Pointer partial = writer.allocate(
        element, depthBlocks == 1 ? tileSize : tileSize * tilesPerBlock * groupSize);
    if (decodesAhead)
      decoded = writer.allocate(dot.element, segmentsPerBlock * runLength * tile.columns());
    if (rows == 1 && product(pick(op.getShape(), batchAxes)) == 1 && IntegerRow::suits(op, weights))
      integerRow.emplace(writer, op, weights);
    fillPadding();
    Exprs counts = pick(op.getShape(), batchAxes);
    llvm::append_values(counts, ceilDiv(rowTiles.count(), tilesPerBlock),
                        ceilDiv(columnTiles, groupSize));
    int64_t typicalPasses = typical(tilesPerBlock);
    tilesPerBlock = writer.let(tilesPerBlock, rowTiles.count() + 2);
    groupSize = writer.let(groupSize, columnTiles + 2);
    writer.forEachTask(counts, [&](const Exprs &task) {
      batch.assign(task.begin(), task.end() - 2);
      if (integerRow)
        integerRow->stage(addressOf(lhs, 0, 0, 0));
      Expr firstTile = task[batch.size()] * tilesPerBlock, group = task.back();
      Expr tilesHere = writer.domain.simplify(min(tilesPerBlock, rowTiles.count() - firstTile));
      Exprs loops = {depthBlocks, min(groupSize, columnTiles - group * groupSize), tilesHere};
      writer.loops(loops, {}, [&](const Exprs &at, ValueRange) {
        Position position{at[0], group, at[1], {at[2], tilesHere, typicalPasses}};
        Pointer sums = depthBlocks == 1
                           ? partial
                           : writer.advance(partial, (at[1] * tilesPerBlock + at[2]) * tileSize);
        Expr firstColumn = columnOf(position), isLastBlock = at[0] + 1 - depthBlocks;
        writer.when({decodesAhead ? -at[2] : -1}, [&] { decodeAhead(position); });
        auto multiplyRows = [&](const Expr &firstRow, int64_t height) {
          Tile shape{height, tile.vectors, tile.lanes};
          if (!isShallow)
            writer.when({isLastBlock}, [&] { prefetchResults(firstRow, height, firstColumn); });
          Values products = multiply(position, firstRow, shape, sums);
          if (finishesInRegisters())
            finishInRegisters(firstRow, shape, firstColumn, products);
          else
            storeTile(writer, shape, products, sums, tile.columns());
        };
        writer.when(
            {mayHaveOneRow() ? 1 - rows : -1}, [&] { multiplyRows(0, 1); },
            [&] { rowTiles.dispatch(writer, firstTile + at[2], multiplyRows); });
        writer.when({finishesInRegisters() ? Expr(-1) : isLastBlock}, [&] {
          Expr firstRow = rowTiles.start(firstTile + at[2]);
          finish(firstRow, min(rowTiles.start(firstTile + at[2] + 1), rows) - firstRow, firstColumn,
                 sums);
        });
        return Values();
      });
    });
  }

private:
  struct Position {
    Expr depthBlock, group, inGroup;
    Pass pass;
  };

  /// An open batch is most often 1, and a whole tile would take that row several times over.
  bool mayHaveOneRow() const {
    return !rows.isConstant() && rows.substitute([](const Atom &atom) {
      return atom.kind == AtomKind::Symbol ? std::optional(Expr(1)) : std::nullopt;
    }) == 1;
  }

  void chooseBlocks() {
    const Machine &machine = writer.machine;
    int64_t bytes = bytesOf(dot.element), depth = typical(product(op.getOver()));
    int64_t maxDepth = kMaxDepth * dot.group;
    isShallow = depth <= kShallowDepth * dot.group;
    runLength = int64_t(llvm::alignTo(fixedPart(run, maxDepth), weights.period() * dot.group));
    runParts = ceilDiv(run, runLength);
    segments = product(taps) * runParts;
    int64_t segmentDepth = std::min(runLength, typical(run));
    segmentsPerBlock = fixedPart(segments, maxDepth / segmentDepth);
    depthBlocks = max(ceilDiv(segments, segmentsPerBlock), 1);

    constexpr int64_t kFewTiles = 4, kEnoughTasks = 16;
    int64_t tileBytes = tile.rows * std::min(depth, segmentsPerBlock * segmentDepth) * bytes;
    Expr rowTiles = ceilDiv(rows, tile.rows), columnTiles = ceilDiv(columns, tile.columns());
    decodesAhead =
        weights.needDecoding() && typical(rowTiles) >= weights.passesWorthDecodingAhead();
    streamsWeights = decodesAhead || !columns.isConstant() ||
                     depth * typical(columns) * bytes > machine.l2Bytes / 4;
    // Weights that stay in L2 let each row be read and written once, from end to end.
    int64_t tallest = isShallow ? 1 : std::min(machine.l1Bytes / 2 / tileBytes, kFewTiles);
    Expr widest = columnTiles;
    if (streamsWeights) {
      tallest = machine.l2Bytes * 4 / 5 / tileBytes;
      widest = depthBlocks == 1 ? 1 : kFewTiles;
    }
    tilesPerBlock = evenPart(rowTiles, tallest);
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
                          runLength, guardsOf(read, indices), padding);
  }

  void fillPadding() {
    std::optional<int64_t> value =
        dot.isOfBytes() ? paddingOf(yieldedBy(op.getLhs()).front().getDefiningOp()->getOperand(0))
                        : std::nullopt;
    if (!value)
      return;
    Pointer row = writer.allocate(dot.element, runLength);
    writer.vectorLoop(runLength, writer.machine.vectorBytes, [&](const Expr &n) {
      writer.store(writer.constant(dot.element, double(*value)), row, n);
    });
    padding = row.address;
  }

  /// The whole groups in a segment, and the elements after them.
  std::pair<Expr, Expr> stepsOf(const Expr &segment) {
    Expr part = mod(segment, runParts), longest = runLength / dot.group;
    Expr steps = min(longest, floorDiv(run, dot.group) - part * longest),
         rest = mod(run, dot.group);
    return {steps, rest == 0 ? 0 : rest * max(part + 2 - runParts, 0)};
  }

  /// Gives the tile's weights at a step of `segment`.
  std::function<Values(const Expr &)> decoderOf(const Position &position, const Expr &segment) {
    return weights.decoder(tile, startOf(segment, 0, 0), columnOf(position));
  }

  Pointer decodedAt(const Expr &segmentInBlock) {
    return writer.advance(decoded, segmentInBlock * runLength * tile.columns());
  }

  /// The first pass over a tile's columns leaves them decoded for the others.
  void decodeAhead(const Position &position) {
    Expr first = position.depthBlock * segmentsPerBlock;
    writer.loop(min(segmentsPerBlock, segments - first), [&](const Expr &n) {
      Expr segment = writer.let(first + n, segments);
      auto [steps, leftOver] = stepsOf(segment);
      weights.store(decoderOf(position, segment), steps + min(leftOver, 1), decodedAt(n));
    });
  }

  void setWeights(TileOperands &operands, const Position &position, const Expr &segment,
                  const Expr &segmentInBlock) {
    if (decodesAhead) {
      for (int64_t column = 0; column < tile.columns(); column += tile.lanes)
        operands.columns.push_back(writer.advance(decodedAt(segmentInBlock), column * dot.group));
      operands.columnStep = tile.columns() * dot.group;
    } else if (weights.needDecoding()) {
      operands.computeColumns = decoderOf(position, segment);
      operands.unroll = weights.period();
      operands.scaleOperand = weights.scaleOperand();
      if (integerRow)
        operands.addRound = [=, this](const Expr &k, ValueRange sums) {
          Exprs start = startOf(segment, 0, 0);
          start.back() += k;
          return integerRow->addRound(tile, start, columnOf(position), sums);
        };
    } else {
      setColumns(writer, operands, tile, columnOf(position), columns, [&](const Expr &column) {
        return addressOf(weights.largest, 0, column, segment);
      });
    }
  }

  /// Whether any of the rows has this segment outside the padding.
  Value anyInside(const Exprs &tileRows, const Expr &segment) {
    Value any = arith::ConstantIntOp::create(writer.ir, 0, 1);
    for (const Expr &row : tileRows)
      any = writer.binary<arith::OrIOp>(writer.holds(guardsOf(lhs, startOf(segment, row, 0))), any);
    return any;
  }

  /// The first segment and column of the weights that come after this position's.
  std::pair<Expr, Expr> weightsAfter(const Position &position) {
    Expr step = position.depthBlock * groupSize + position.inGroup + 1,
         blocks = floorDiv(step, groupSize);
    Position next{mod(blocks, depthBlocks), position.group + floorDiv(blocks, depthBlocks),
                  mod(step, groupSize)};
    // Past the last column lie the weights of the next kernel.
    Expr firstTile =
        writer.let(next.group * groupSize + next.inGroup, 2 * ceilDiv(columns, tile.columns()) + 1);
    return {writer.let(next.depthBlock * segmentsPerBlock, segments), firstTile * tile.columns()};
  }

  void prefetchNext(TileOperands &operands, const Position &position, const Expr &segmentInBlock) {
    auto [segment, first] = weightsAfter(position);
    // Decoding takes so many instructions that the processor does not look far enough ahead itself.
    if (operands.computeColumns && position.pass.typicalCount < 2 &&
        !writer.machine.isMicrocontroller) {
      operands.prefetchRound = [=, this](const Expr &k) {
        weights.prefetch(tile, startOf(segment + segmentInBlock, 0, 0), first, k);
      };
      return;
    }
    Expr length = floorDiv(min(runLength, run), dot.group);
    setPrefetch(
        writer, operands, tile,
        [&](const Expr &column) {
          return addressOf(weights.largest, 0, floorDiv(first + column, kPanelWidth) * kPanelWidth,
                           segment);
        },
        position.pass, segmentsPerBlock * length, segmentInBlock * length, weights.stepSize());
  }

  /// A tile that runs past the last row takes that row again.
  Expr rowAt(const Expr &row) {
    return rows.isConstant() ? row : writer.let(min(row, rows - 1), rows);
  }

  Values multiply(const Position &position, const Expr &firstRow, const Tile &shape,
                  Pointer partial) {
    Values sums = writer.branch(
        {position.depthBlock - 1}, [&] { return loadTile(writer, shape, partial, tile.columns()); },
        [&] { return zeroTile(writer, shape, element); });
    Exprs tileRows;
    for (int64_t row = 0; row < shape.rows; ++row)
      tileRows.push_back(rowAt(firstRow + row));
    Expr firstSegment = position.depthBlock * segmentsPerBlock;
    return writer.loop(min(segmentsPerBlock, segments - firstSegment), sums,
                       [&](const Expr &n, ValueRange before) {
                         Expr segment = writer.let(firstSegment + n, segments);
                         TileOperands operands;
                         for (const Expr &row : tileRows)
                           operands.rows.push_back(addressOf(lhs, row, 0, segment));
                         operands.dot = dot;
                         operands.unroll = stepsInRound(writer.machine, dot);
                         operands.rowStep = dot.group;
                         operands.rowsAreEven =
                             rows.isConstant() && rowAxes.size() == 1 && lhs.getGuards().empty();
                         setWeights(operands, position, segment, n);
                         std::tie(operands.depth, operands.leftOver) = stepsOf(segment);
                         if (streamsWeights)
                           prefetchNext(operands, position, n);
                         auto accumulate = [&] {
                           return multiplyTile(writer, operands, tile.lanes, before);
                         };
                         if (lhs.getGuards().empty() || padding)
                           return accumulate();
                         return writer.branch(anyInside(tileRows, segment), accumulate,
                                              [&] { return Values(before); });
                       });
  }

  /// What the epilogue will read and write of these rows arrives while they are multiplied.
  void prefetchResults(const Expr &firstRow, int64_t height, const Expr &firstColumn) {
    for (IndexedOp access : op.getEpilogue().getOps<IndexedOp>()) {
      auto usesRow = [&](unsigned axis) { return usesIndex(access, axis); };
      if (!isa<ReadOp, WriteOp>(access) || !access.getDynamic().empty() ||
          llvm::none_of(rowAxes, usesRow))
        continue;
      Pointer buffer = writer.bufferOf(access->getOperand(isa<WriteOp>(access)));
      writer.loop(height, [&](const Expr &n) {
        writer.withLanes(tile.columns(), [&](const Expr &column) {
          Exprs indices = indicesOf(writer.let(firstRow + n, rows), firstColumn + column);
          writer.prefetchLanes(buffer, access.getIndices().front().substituteIndices(indices));
          return Values();
        });
      });
    }
  }

  void forEachWidth(const Expr &firstColumn, function_ref<void(const Expr &)> body) {
    writer.when(
        {columns - tile.columns() - firstColumn}, [&] { body(tile.columns()); },
        [&] { body(mod(columns, tile.columns())); });
  }

  /// A trip through memory would be much of a shallow product's time.
  bool finishesInRegisters() {
    // A requantization has many constants among its ops, and few instructions.
    size_t shortEpilogue = element.isInteger() ? 24 : 12;
    return isShallow && tile.lanes > 1 && depthBlocks == 1 && columns.isConstant() &&
           llvm::hasNItemsOrLess(op.getEpilogue().front(), shortEpilogue) &&
           llvm::none_of(op.getEpilogue().front(), [](Operation &scalar) {
             return isa<math::MathDialect>(scalar.getDialect()) && !isa<math::RoundEvenOp>(scalar);
           });
  }

  void finishInRegisters(const Expr &firstRow, const Tile &shape, const Expr &firstColumn,
                         ValueRange sums) {
    forEachWidth(firstColumn, [&](const Expr &count) {
      for (int64_t n = 0; n < shape.rows; ++n) {
        Expr row = rowAt(firstRow + n);
        for (int64_t column = 0; column < count.constantTerm();) {
          int64_t left = count.constantTerm() - column;
          ValueRange next = sums.drop_front(n * shape.vectors + column / shape.lanes);
          // Two vectors of sums narrow to one.
          Value sum =
              element.isInteger() && writer.machine.isa != Isa::Other && left >= 2 * shape.lanes
                  ? vector::ShuffleOp::create(writer.ir, next[0], next[1],
                                              llvm::to_vector(llvm::seq(2 * shape.lanes)))
                  : writer.lanesOf(next[0], 0, std::min(shape.lanes, left));
          writer.withLanes(widthOf(sum), [&](const Expr &lane) {
            return evaluate(writer, op.getEpilogue(), indicesOf(row, firstColumn + column + lane),
                            sum);
          });
          column += widthOf(sum);
        }
      }
    });
  }

  /// The epilogue is one loop for every height of tile, and leaves the product all the registers.
  void finish(const Expr &firstRow, const Expr &height, const Expr &firstColumn, Pointer sums) {
    forEachWidth(firstColumn, [&](const Expr &count) {
      writer.loop(height, [&](const Expr &n) {
        Expr row = writer.let(firstRow + n, rows);
        writer.vectorLoop(count, tile.columns(), [&](const Expr &column) {
          evaluate(writer, op.getEpilogue(), indicesOf(row, firstColumn + column),
                   writer.load(sums, n * tile.columns() + column));
        });
      });
    });
  }

  KernelWriter &writer;
  ContractOp op;
  Dot dot;
  ReadOp lhs;
  Columns weights;
  Type element;
  unsigned rank;
  Order batchAxes, rowAxes;
  Expr rows, columns, run;
  Exprs taps, batch;
  Tile tile{};

  Expr runParts, segments, depthBlocks, tilesPerBlock, groupSize;
  int64_t runLength = 0, segmentsPerBlock = 0;
  bool streamsWeights = false, isShallow = false, decodesAhead = false;
  Pointer decoded;
  std::optional<IntegerRow> integerRow;
  Value padding;
};

} // namespace

void emitContraction(KernelWriter &writer, ContractOp op) { Contraction(writer, op).emit(); }

} // namespace tensmith::cpu
