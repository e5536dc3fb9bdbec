#include "compiler/codegen/cpu/Tile.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

/// Each row needs a general register for its address.
constexpr int64_t kMaxRows = 8, kMaxVectors = 8;

/// For one step of depth, on a core with two FMA units and two load ports.
double cyclesOf(double rows, double vectors, int64_t vectorBytes) {
  constexpr double kFmaLatency = 4, kL2BytesPerCycle = 32;
  double streaming = vectors * double(vectorBytes) / kL2BytesPerCycle;
  // The last terms break ties in favour of fewer loads.
  return std::max({rows * vectors / 2, (rows + vectors) / 2, kFmaLatency, streaming}) +
         0.1 * streaming + 0.02 * rows;
}

} // namespace

int64_t tallestTile(const Machine &machine, int64_t vectors) {
  int64_t spare = machine.vectorRegisters - 1 - !machine.hasFma;
  return std::min((spare - vectors) / vectors, kMaxRows);
}

Tile chooseTile(const Machine &machine, const Expr &rows, const Expr &columns,
                int64_t elementBytes) {
  int64_t lanes = machine.lanes(elementBytes);
  Tile best{};
  double least = HUGE_VAL;
  for (int64_t vectors = 1; vectors <= kMaxVectors; ++vectors) {
    int64_t height = rows == 1 ? 1 : tallestTile(machine, vectors);
    if (height < 1 || (!rows.isConstant() && height < 4))
      break;
    double tiles = double(llvm::divideCeil(typical(rows), height));
    double cycles = tiles * double(llvm::divideCeil(typical(columns), vectors * lanes)) *
                    cyclesOf(double(typical(rows)) / tiles, double(vectors), machine.vectorBytes);
    if (cycles < least)
      std::tie(least, best) = std::pair(cycles, Tile{height, vectors, lanes});
  }
  return best;
}

RowTiles::RowTiles(const Expr &rows, int64_t height)
    : rows(rows), tiles(ceilDiv(rows, height)), height(height) {
  if (rows.isConstant())
    this->height = typical(ceilDiv(rows, tiles));
  tall = max(rows - tiles * (this->height - 1), 0);
}

void RowTiles::dispatch(KernelWriter &writer, const Expr &tile,
                        function_ref<void(const Expr &, int64_t)> body) const {
  auto emit = [&](int64_t rowsHere) {
    Expr first = rowsHere == height ? tile * height : tile * rowsHere + tall;
    body(writer.let(first, rows.isConstant() ? rows - rowsHere + 1 : rows), rowsHere);
  };
  if (tall == tiles)
    return emit(height);
  writer.when({tall - 1 - tile}, [&] { emit(height); }, [&] { emit(height - 1); });
}

void RowTiles::forEach(KernelWriter &writer,
                       function_ref<void(const Expr &, const Expr &, int64_t)> body) const {
  writer.loop(tiles, [&](const Expr &tile) {
    dispatch(writer, tile,
             [&](const Expr &first, int64_t rowsHere) { body(tile, first, rowsHere); });
  });
}

Values multiplyTile(KernelWriter &writer, TileOperands operands, int64_t lanes, ValueRange sums) {
  // Rows that are a constant apart can share a register.
  for (Pointer &row : operands.rows)
    if (!operands.rowsAreEven)
      row = writer.settled(row);
  const Dot &dot = operands.dot;
  auto step = [&](const Expr &k, ValueRange before, function_ref<Value(Pointer)> loadRow) {
    Values columns = operands.computeColumns ? operands.computeColumns(k) : Values(), after;
    for (Pointer column : operands.columns)
      columns.push_back(writer.loadVector(column, k * operands.columnStep, lanes * dot.group));
    for (Pointer row : operands.rows) {
      Value element = writer.splat(loadRow(writer.advance(row, k * operands.rowStep)), lanes);
      if (dot.group > 1)
        element = vector::BitCastOp::create(
            writer.ir, VectorType::get(lanes * dot.group, dot.element), element);
      for (Value column : columns)
        after.push_back(dot.multiplyAdd(writer, element, column, before[after.size()]));
    }
    // The steps of one row have registers to spare, and scales to share.
    if (operands.rows.size() > 1 || !operands.computeColumns)
      writer.fence();
    return after;
  };
  auto loadGroup = [&](Pointer row) {
    return writer.loadVector({row.address, dot.group > 1 ? writer.ir.getI32Type() : row.element}, 0,
                             1);
  };
  Expr depth = writer.domain.simplify(operands.depth), whole = floorDiv(depth, operands.unroll);
  Values result = writer.loop(whole, sums, [&](const Expr &round, ValueRange before) {
    for (Pointer next : operands.prefetched)
      writer.prefetchToL2(next, round * operands.prefetchStep);
    Values after(before);
    for (int64_t k = 0; k < operands.unroll; ++k)
      after = step(round * operands.unroll + k, after, loadGroup);
    return after;
  });
  result = writer.loop(mod(depth, operands.unroll), result, [&](const Expr &k, ValueRange before) {
    return step(whole * operands.unroll + k, before, loadGroup);
  });

  // What lies past a row's end may not be read. Zeros take its place.
  auto loadRest = [&](Pointer row) {
    int64_t bits = 32 / dot.group;
    Value word = writer.constant(writer.ir.getI32Type(), 0);
    for (int64_t n = 0; n + 1 < dot.group; ++n) {
      Value element = writer.load({row.address, writer.ir.getIntegerType(bits)}, n,
                                  {operands.leftOver - 1 - n});
      element = writer.ir.createOrFold<arith::ExtUIOp>(word.getType(), element);
      word = writer.binary<arith::OrIOp>(
          word,
          writer.binary<arith::ShLIOp>(element, writer.constant(word.getType(), double(n * bits))));
    }
    return word;
  };
  return writer.branch(
      {operands.leftOver - 1}, [&] { return step(depth, result, loadRest); },
      [&] { return result; });
}

Values loadTile(KernelWriter &writer, const Tile &tile, Pointer first, const Expr &stride) {
  Values sums;
  for (int64_t row = 0; row < tile.rows; ++row)
    for (int64_t vector = 0; vector < tile.vectors; ++vector)
      sums.push_back(writer.loadVector(first, row * stride + vector * tile.lanes, tile.lanes));
  return sums;
}

void storeTile(KernelWriter &writer, const Tile &tile, ValueRange sums, Pointer first,
               const Expr &stride) {
  for (int64_t row = 0; row < tile.rows; ++row)
    for (int64_t vector = 0; vector < tile.vectors; ++vector)
      writer.storeVector(sums[row * tile.vectors + vector], first,
                         row * stride + vector * tile.lanes);
}

Values zeroTile(KernelWriter &writer, const Tile &tile, Type element) {
  return Values(tile.rows * tile.vectors, writer.constant(element, 0, tile.lanes));
}

void setColumns(KernelWriter &writer, TileOperands &operands, const Tile &tile, const Expr &first,
                const Expr &columns, ColumnAddress panelAt) {
  // A tile that runs past the last panel takes that panel's last vector again.
  Expr last = roundUp(columns, kPanelWidth) - tile.lanes;
  for (int64_t vector = 0; vector < tile.vectors; ++vector)
    operands.columns.push_back(
        panelAt(writer.domain.simplify(min(first + vector * tile.lanes, last))));
  operands.columnStep = kPanelWidth * operands.dot.group;
}

void setPrefetch(KernelWriter &writer, TileOperands &operands, const Tile &tile, ColumnAddress next,
                 const Pass &pass, const Expr &depth, const Expr &done, int64_t stepSize) {
  int64_t round = operands.unroll * stepSize;
  // One pass has no time to spare, and streams as fast as the memory allows by itself.
  if (pass.typicalCount < 2)
    return;
  operands.prefetchStep = writer.let(ceilDiv(round, pass.count), round + 1);
  Expr offset = floorDiv(pass.index * depth + done, operands.unroll) * operands.prefetchStep;
  for (int64_t column = 0; column < tile.columns(); column += kPanelWidth) {
    Pointer first = writer.advance(next(column), offset);
    operands.prefetched.push_back(first);
    if (int64_t line = int64_t(kBufferAlignment) / bytesOf(first.element);
        pass.typicalCount * line < round)
      operands.prefetched.push_back(writer.advance(first, line));
  }
}

} // namespace tensmith::cpu
