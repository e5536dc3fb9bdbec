// The register tile under every product: contraction, attention and Winograd.
#pragma once

#include "compiler/codegen/cpu/Dot.h"

namespace tensmith::cpu {

/// `rows` x `vectors` accumulators, in row-major order.
struct Tile {
  int64_t rows, vectors, lanes;

  int64_t columns() const { return vectors * lanes; }
};

/// The tile that covers a product of this size in the fewest cycles.
Tile chooseTile(const Machine &machine, const Dot &dot, const Expr &rows, const Expr &columns);

int64_t tallestTile(const Machine &machine, const Dot &dot, int64_t vectors);

/// The largest part, up to `limit`, that cuts `total` evenly.
inline Expr evenPart(const Expr &total, const Expr &limit) {
  return max(ceilDiv(total, max(ceilDiv(total, max(limit, 1)), 1)), 1);
}

/// Covers rows with tiles of the full height and of one row less, so that none is nearly empty.
class RowTiles {
public:
  RowTiles(const Expr &rows, int64_t height);

  const Expr &count() const { return tiles; }
  Expr start(const Expr &tile) const { return tile * (height - 1) + min(tile, tall); }
  /// Emits `body` for each height that the tile may have. It runs past the last row only if their
  /// number is not constant, and is small.
  void dispatch(KernelWriter &writer, const Expr &tile,
                llvm::function_ref<void(const Expr &start, int64_t height)> body) const;
  void
  forEach(KernelWriter &writer,
          llvm::function_ref<void(const Expr &tile, const Expr &start, int64_t height)> body) const;

private:
  Expr rows, tiles, tall;
  int64_t height;
};

inline constexpr int64_t kUnroll = 4;
/// That, or less where a step is long.
int64_t stepsInRound(const Machine &machine, const Dot &dot);

/// A step takes one group of the sum. Step `k` of a row is at `k * rowStep`, and that of a column
/// at `k * columnStep`.
struct TileOperands {
  llvm::SmallVector<Pointer> rows, columns;
  Expr rowStep, columnStep, depth;
  Dot dot;
  /// Of elements after the `depth` steps, too few for a group.
  Expr leftOver;
  /// If set, it gives a step's vectors in place of `columns`.
  std::function<Values(const Expr &k)> computeColumns;
  /// If set, those are products, and this operand of each is the same for `unroll` steps.
  std::optional<unsigned> scaleOperand;
  int64_t unroll = kUnroll;
  /// If set, it takes each whole round, given its first step.
  std::function<Values(const Expr &k, mlir::ValueRange sums)> addRound;
  /// What to fetch meanwhile: each of these advances by `prefetchStep` for every `unroll` steps.
  llvm::SmallVector<Pointer> prefetched;
  Expr prefetchStep;
  /// If set, it fetches more, given the first step of each round.
  std::function<void(const Expr &k)> prefetchRound;
  bool rowsAreEven = true;
};

Values multiplyTile(KernelWriter &writer, TileOperands operands, int64_t lanes,
                    mlir::ValueRange sums);

/// A tile's accumulators in memory, with rows `stride` apart.
Values loadTile(KernelWriter &writer, const Tile &tile, Pointer first, const Expr &stride);
void storeTile(KernelWriter &writer, const Tile &tile, mlir::ValueRange sums, Pointer first,
               const Expr &stride);
Values zeroTile(KernelWriter &writer, const Tile &tile, mlir::Type element);

/// Points `operands` at the packed columns of a tile. `panelAt` gives the address of a column.
using ColumnAddress = llvm::function_ref<Pointer(const Expr &column)>;
void setColumns(KernelWriter &writer, TileOperands &operands, const Tile &tile, const Expr &first,
                const Expr &columns, ColumnAddress panelAt);
/// One of the row tiles that take the same columns in turn.
struct Pass {
  Expr index, count;
  int64_t typicalCount;
};
/// Has this pass over `operands` fetch its share of the tile's columns at `next`,
/// which has `depth`. `done` of that depth has been multiplied in this pass already. A panel has
/// `stepSize` elements for each step.
void setPrefetch(KernelWriter &writer, TileOperands &operands, const Tile &tile, ColumnAddress next,
                 const Pass &pass, const Expr &depth, const Expr &done = 0,
                 int64_t stepSize = kPanelWidth);

} // namespace tensmith::cpu
