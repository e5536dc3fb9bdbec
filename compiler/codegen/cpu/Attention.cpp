// Attention, with an online softmax that never stores more than a block of scores.
//
// It works on the transposed scores, with a query in each lane. The softmax then needs no reduction
// across lanes, and keys and values are only ever broadcast, so they need no packing. Keys that
// a mask hides from all of a task's queries are skipped.
#include "compiler/codegen/Mask.h"
#include "compiler/codegen/cpu/Templates.h"
#include "compiler/codegen/cpu/Tile.h"
#include "compiler/codegen/math/Functions.h"
#include "compiler/graph/Loops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

constexpr int64_t kSquare = 8;

/// Transposes kSquare vectors of that width, with the shuffles that AVX has single instructions
/// for.
Values transposeSquare(ImplicitLocOpBuilder &ir, Values rows) {
  auto exchange = [&](size_t distance, ArrayRef<int64_t> low, ArrayRef<int64_t> high) {
    for (size_t n = 0; n < rows.size(); ++n) {
      if (n & distance)
        continue;
      Value a = rows[n], b = rows[n + distance];
      rows[n] = vector::ShuffleOp::create(ir, a, b, low);
      rows[n + distance] = vector::ShuffleOp::create(ir, a, b, high);
    }
  };
  exchange(1, {0, 8, 1, 9, 4, 12, 5, 13}, {2, 10, 3, 11, 6, 14, 7, 15});
  exchange(2, {0, 1, 8, 9, 4, 5, 12, 13}, {2, 3, 10, 11, 6, 7, 14, 15});
  exchange(4, {0, 1, 2, 3, 8, 9, 10, 11}, {4, 5, 6, 7, 12, 13, 14, 15});
  std::swap(rows[1], rows[2]);
  std::swap(rows[5], rows[6]);
  return rows;
}

class Attention {
public:
  Attention(KernelWriter &writer, AttentionOp op)
      : writer(writer), ir(writer.ir), op(op), f32(ir.getF32Type()), rank(op.getShape().size()),
        queryAxis(queryIndexOf(op).value()), queries(op.getShape()[queryAxis]),
        keys(op.getOver()[0]), depth(op.getOver()[1]), features(op.getShape().back()) {
    batchAxes = orderRange(0, rank - 1);
    std::erase(batchAxes, queryAxis);
    chooseTiles();
    int64_t mostKeys = writer.machine.l1Bytes / 2 / tiles.front().columns() / bytesOf(f32);
    keysPerBlock = evenPart(keys, mostKeys).constant().value_or(mostKeys);
    if (keys != keysPerBlock)
      keysPerBlock = llvm::alignTo(keysPerBlock, tiles.front().rows);
  }

  void emit() {
    // Tiles may run a few rows past the end of what they read and write.
    int64_t spare = tiles.back().rows, widest = tiles.front().columns();
    stagedKeys = writer.allocate(f32, (keys + spare) * depth);
    stagedValues = writer.allocate(f32, keys * features + spare);
    byRow = writer.allocate(f32, widest * roundUp(max(depth, features), kSquare));
    stagedQueries = writer.allocate(f32, roundUp(depth, kSquare) * widest);
    scores = writer.allocate(f32, (keysPerBlock + spare) * widest);
    output = writer.allocate(f32, (roundUp(features, kSquare) + spare) * widest);

    Exprs batchShape = pick(op.getShape(), batchAxes), counts = batchShape;
    counts.push_back(ceilDiv(queries, widest));
    writer.forEachTask(counts, [&](const Exprs &task) {
      batch.assign(task.begin(), task.end() - 1);
      firstQuery = task.back() * widest;
      writer.stageOnce(linearize(batch, batchShape), [&] { stageKeysAndValues(); });
      attendWithNarrowest(tiles);
    });
  }

private:
  /// The widest tile, six rows high, and narrower ones for the last queries. A transposition takes
  /// whole squares.
  void chooseTiles() {
    const Machine &machine = writer.machine;
    int64_t lanes = machine.lanes(), grain = std::max(lanes, kSquare);
    auto add = [&](int64_t columns) {
      int64_t vectors = int64_t(llvm::PowerOf2Ceil(llvm::alignTo(columns, grain))) / lanes;
      if (vectors > 0 && (tiles.empty() || vectors < tiles.back().vectors))
        tiles.push_back(
            {std::max<int64_t>(tallestTile(machine, {f32}, vectors), 1), vectors, lanes});
    };
    int64_t widest = std::max(machine.vectorRegisters / 8 * lanes, grain);
    add(std::clamp(queries.constant().value_or(widest), grain, widest));
    if (queries.isConstant())
      return add(queries.constantTerm() % tiles.front().columns());
    for (int64_t columns = widest / 2; columns >= grain; columns /= 2)
      add(columns);
  }

  void attendWithNarrowest(ArrayRef<Tile> choices) {
    if (choices.size() == 1)
      return attend(choices.front());
    writer.when(
        {queries - firstQuery - choices[1].columns() - 1}, [&] { attend(choices.front()); },
        [&] { attendWithNarrowest(choices.drop_front()); });
  }

  void attend(const Tile &chosen) {
    tile = chosen;
    width = tile.columns();
    Expr wholeDepth = roundUp(depth, kSquare), wholeFeatures = roundUp(features, kSquare);
    writer.loop(width, [&](const Expr &n) {
      Expr query = writer.let(min(firstQuery + n, queries - 1), queries);
      copyRow(op.getQuery(), depth, writer.advance(byRow, n * wholeDepth),
              [&](const Expr &d) { return indicesOf(query, 0, 0, d); });
    });
    transpose(byRow, stagedQueries, width, wholeDepth);
    writer.loop(wholeFeatures,
                [&](const Expr &row) { writer.storeVector(number(0), output, row * width); });

    auto [first, count] = visibleKeys();
    Values statistics =
        writer.loop(ceilDiv(count, keysPerBlock), {number(-HUGE_VAL), number(0)},
                    [&](const Expr &block, ValueRange before) {
                      return addBlock(first + block * keysPerBlock, count - block * keysPerBlock,
                                      before[0], before[1]);
                    });
    normalize(statistics[1]);
    transpose(output, byRow, wholeFeatures, width);
    writer.loop(min(width, queries - firstQuery), [&](const Expr &n) {
      writer.vectorLoop(features, writer.machine.lanes(), [&](const Expr &feature) {
        evaluate(writer, op.getEpilogue(), indicesOf(firstQuery + n, feature, 0, 0),
                 writer.load(byRow, n * wholeFeatures + feature));
      });
    });
  }

  /// The first, and their number.
  std::pair<Expr, Expr> visibleKeys() {
    Mask mask(op);
    if (mask.hidesNothing())
      return {0, keys};
    auto [first, end] = mask.visibleKeys({indicesOf(firstQuery, 0, 0, 0), width});
    return {writer.let(min(first, keys), keys + 1), writer.let(max(end - first, 0), keys + 1)};
  }

  Value number(double value) { return writer.constant(f32, value, width); }

  Value select(arith::CmpFPredicate order, Value a, Value b, Value ifTrue, Value ifFalse) {
    return arith::SelectOp::create(ir, arith::CmpFOp::create(ir, order, a, b), ifTrue, ifFalse);
  }

  Exprs indicesOf(const Expr &query, const Expr &feature, const Expr &key, const Expr &d) const {
    Exprs indices(rank - 1);
    for (auto [axis, index] : llvm::zip(batchAxes, batch))
      indices[axis] = index;
    indices[queryAxis] = query;
    llvm::append_values(indices, feature, key, d);
    return indices;
  }

  void copyRow(Region &source, const Expr &length, Pointer target,
               function_ref<Exprs(const Expr &)> indicesAt) {
    writer.vectorLoop(length, writer.machine.lanes(), [&](const Expr &n) {
      writer.store(evaluate(writer, source, indicesAt(n)).front(), target, n);
    });
  }

  void stageKeysAndValues() {
    writer.loop(keys, [&](const Expr &key) {
      copyRow(op.getKey(), depth, writer.advance(stagedKeys, key * depth),
              [&](const Expr &d) { return indicesOf(0, 0, key, d); });
      copyRow(op.getValue(), features, writer.advance(stagedValues, key * features),
              [&](const Expr &feature) { return indicesOf(0, feature, key, 0); });
    });
  }

  void transpose(Pointer source, Pointer target, const Expr &rows, const Expr &columns) {
    writer.loops({floorDiv(rows, kSquare), floorDiv(columns, kSquare)}, {},
                 [&](const Exprs &square, ValueRange) {
                   Expr row = square[0] * kSquare, column = square[1] * kSquare;
                   Values vectors;
                   for (int64_t n = 0; n < kSquare; ++n)
                     vectors.push_back(
                         writer.loadVector(source, (row + n) * columns + column, kSquare));
                   for (auto [n, vector] : llvm::enumerate(transposeSquare(ir, vectors)))
                     writer.storeVector(vector, target, (column + int64_t(n)) * rows + row);
                   return Values();
                 });
  }

  /// Multiplies `rows` rows of a staged operand by a matrix with a query in each column.
  void multiply(const Expr &rows, Pointer left, const Expr &rowStride, const Expr &rowStep,
                Pointer right, const Expr &length, Pointer result, bool accumulates) {
    RowTiles(rows, tile.rows).forEach(writer, [&](const Expr &, const Expr &first, int64_t height) {
      Tile shape{height, tile.vectors, tile.lanes};
      TileOperands operands{{}, {}, rowStep, width, length};
      for (int64_t row = 0; row < height; ++row)
        operands.rows.push_back(writer.advance(left, (first + row) * rowStride));
      for (int64_t vector = 0; vector < tile.vectors; ++vector)
        operands.columns.push_back(writer.advance(right, vector * tile.lanes));
      Pointer target = writer.advance(result, first * width);
      Values sums =
          accumulates ? loadTile(writer, shape, target, width) : zeroTile(writer, shape, f32);
      storeTile(writer, shape, multiplyTile(writer, operands, tile.lanes, sums), target, width);
    });
  }

  /// Gives the new greatest score and sum of weights, to which `output` is then relative.
  Values addBlock(const Expr &firstKey, const Expr &keysLeft, Value oldPeak, Value oldSum) {
    using enum arith::CmpFPredicate;
    Expr count = writer.domain.simplify(min(keysPerBlock, keysLeft));
    multiply(count, writer.advance(stagedKeys, firstKey * depth), depth, 1, stagedQueries, depth,
             scores, false);
    Value peak = writer
                     .loop(count, oldPeak,
                           [&](const Expr &n, ValueRange greatest) {
                             return writer.withLanes(width, [&](const Expr &lane) {
                               Value score =
                                   evaluate(writer, op.getScore(),
                                            indicesOf(firstQuery + lane, 0, firstKey + n, 0),
                                            writer.loadVector(scores, n * width, width),
                                            {queries - 1 - firstQuery - lane})
                                       .front();
                               writer.storeVector(score, scores, n * width);
                               // A NaN is passed over here, and spoils the sum.
                               return Values{select(OGT, score, greatest[0], score, greatest[0])};
                             });
                           })
                     .front();

    // While every score is masked, the weights must be zeros and not NaNs.
    Value shift = select(OEQ, peak, number(-HUGE_VAL), number(0), peak);
    auto weightOf = [&](Value score) -> Value {
      return ieee::flushedExp({{&ir, arith::SubFOp::create(ir, score, shift)}}).value;
    };
    Value decay = weightOf(oldPeak);
    Value sum = writer
                    .loop(count, writer.binary<arith::MulFOp>(oldSum, decay),
                          [&](const Expr &n, ValueRange total) {
                            Value weight = weightOf(writer.loadVector(scores, n * width, width));
                            writer.storeVector(weight, scores, n * width);
                            return Values{writer.binary<arith::AddFOp>(total[0], weight)};
                          })
                    .front();
    writer.when({firstKey - 1}, [&] {
      updateOutput([&](Value row) { return writer.binary<arith::MulFOp>(row, decay); });
    });
    multiply(features, writer.advance(stagedValues, firstKey * features), 1, features, scores,
             count, output, true);
    return {peak, sum};
  }

  void updateOutput(function_ref<Value(Value)> update) {
    writer.loop(features, [&](const Expr &row) {
      writer.storeVector(update(writer.loadVector(output, row * width, width)), output,
                         row * width);
    });
  }

  void normalize(Value sum) {
    Value inverse = arith::DivFOp::create(ir, number(1), sum);
    writer.when({keys - 1}, [&] {
      updateOutput([&](Value row) {
        Value scaled = arith::MulFOp::create(ir, row, inverse);
        return op.getZeroForNaN()
                   ? select(arith::CmpFPredicate::OGT, sum, number(0), scaled, number(0))
                   : scaled;
      });
    });
  }

  KernelWriter &writer;
  ImplicitLocOpBuilder &ir;
  AttentionOp op;
  Type f32;
  unsigned rank, queryAxis;
  Order batchAxes;
  Expr queries, keys, depth, features;
  std::vector<Tile> tiles;
  Tile tile{};
  int64_t width = 0, keysPerBlock = 0;

  Exprs batch;
  Expr firstQuery;
  Pointer stagedKeys, stagedValues, stagedQueries, byRow, scores, output;
};

} // namespace

void emitAttention(KernelWriter &writer, AttentionOp op) { Attention(writer, op).emit(); }

} // namespace tensmith::cpu
