#include "compiler/codegen/cpu/Tile.h"

#include "compiler/codegen/cpu/Instructions.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

constexpr int64_t kMaxRows = 8, kMaxVectors = 8;

/// For one step of depth, on a core with two FMA units and two load ports.
double cyclesOf(double rows, double vectors, int64_t vectorBytes) {
  constexpr double kFmaLatency = 4, kL2BytesPerCycle = 32;
  double streaming = vectors * double(vectorBytes) / kL2BytesPerCycle;
  // The last terms break ties in favour of fewer loads.
  return std::max({rows * vectors / 2, (rows + vectors) / 2, kFmaLatency, streaming}) +
         0.1 * streaming + 0.02 * rows;
}

/// Arm's microcontrollers keep integer sums in the few registers that also hold addresses.
std::optional<Tile> fixedTile(const Machine &machine, const Dot &dot, const Expr &rows) {
  if (dot.group == 1 || !dot.element.isInteger())
    return std::nullopt;
  if (machine.isa == Isa::Helium || (machine.isa == Isa::ArmDsp && rows == 1))
    return Tile{1, 4, 1};
  return machine.isa == Isa::ArmDsp ? std::optional(Tile{2, 2, 1}) : std::nullopt;
}

} // namespace

int64_t tallestTile(const Machine &machine, const Dot &dot, int64_t vectors) {
  int64_t spare = machine.vectorRegisters - spareRegisters(machine, dot) - vectors;
  int64_t height = (spare - 1 - !machine.hasFma) / vectors;
  // See TileProduct.cpp: a register has several steps of one row, or two steps of two rows.
  if (machine.isa == Isa::Neon)
    height = machine.hasMatrixDot && dot.isOfBytes() ? (spare + vectors - 5) / (2 * vectors + 1) * 2
                                                     : spare / (vectors + 1);
  // Each row needs a general register for its address.
  return std::min({height, kMaxRows, machine.addressRegisters - 2});
}

Tile chooseTile(const Machine &machine, const Dot &dot, const Expr &rows, const Expr &columns) {
  if (std::optional<Tile> fixed = fixedTile(machine, dot, rows))
    return *fixed;
  int64_t lanes = machine.lanes(dot.group * bytesOf(dot.element));
  Tile best{1, 1, lanes};
  double least = HUGE_VAL;
  int64_t mostVectors = std::min(kMaxVectors, machine.vectorRegisters / 2);
  for (int64_t vectors = 1; vectors <= mostVectors; ++vectors) {
    int64_t height = rows == 1 ? 1 : tallestTile(machine, dot, vectors);
    if (height < 1 || (vectors > 1 && !rows.isConstant() && height < 4))
      break;
    double tiles = double(llvm::divideCeil(typical(rows), height));
    double cycles = tiles * double(llvm::divideCeil(typical(columns), vectors * lanes)) *
                    cyclesOf(double(typical(rows)) / tiles, double(vectors), machine.vectorBytes);
    if (cycles < least)
      std::tie(least, best) = std::pair(cycles, Tile{height, vectors, lanes});
  }
  return best;
}

int64_t stepsInRound(const Machine &machine, const Dot &dot) {
  // Helium's loads reach only two steps of a panel from one register.
  return splitsGroups(machine, dot) ? 1 : machine.isa == Isa::Helium && dot.group > 1 ? 2 : kUnroll;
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
  if (tall == tiles || height == 1)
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
  if (pass.typicalCount < 2 || writer.machine.isMicrocontroller)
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
