// A warpgroup's matrix instruction, and the layouts of its operands and results.
#pragma once

#include "compiler/codegen/gpu/Operands.h"

namespace tensmith::gpu::hopper {

inline constexpr int64_t kWarp = 32, kWarpgroup = 128;
/// Of one instruction.
inline constexpr int64_t kRows = 64, kDepth = 16;
/// A tile lies in panels, whose rows are this many contiguous elements of the operand. The 16-byte
/// pieces of row `r` are in the order of their numbers xor `r % 8`.
inline constexpr int64_t kPanelWidth = 64, kPanelRowBytes = 128;

/// An operand in shared memory.
struct SharedTile {
  /// In bytes, and a multiple of 1024.
  Expr start;
  int64_t lines, depth;
  bool runsAlongDepth;

  /// The rows of each panel.
  int64_t height() const { return runsAlongDepth ? lines : depth; }
  int64_t panels() const { return (runsAlongDepth ? depth : lines) / kPanelWidth; }
  int64_t panelBytes() const { return height() * kPanelRowBytes; }
  int64_t bytes() const { return panels() * panelBytes(); }
};

/// Sums are kRows rows, of which a thread has two. Of each 8 columns it has a pair in the first of
/// its rows, and then the same pair in the second.
class Wgmma {
public:
  Wgmma(KernelWriter &writer, mlir::Type element) : writer(writer), element(element) {}

  /// Starts to add to `sums`, or to zeros if they are empty, the product of `left` from `firstRow`
  /// and `right`, as far as `depth`. Nothing but these methods may use the result until `await`.
  Values multiply(const SharedTile &left, const Expr &firstRow, const SharedTile &right,
                  int64_t depth, mlir::ValueRange sums);
  /// The left operand is f32 values, laid out as sums.
  Values multiply(mlir::ValueRange left, const SharedTile &right, mlir::ValueRange sums);
  /// Ends a batch of products.
  void commit();
  /// Waits until no more than so many batches are `unfinished`. `sums` are of those that now are
  /// not.
  Values await(int64_t unfinished, mlir::ValueRange sums = {});
  Values finish(mlir::ValueRange sums) {
    commit();
    return await(0, sums);
  }

  /// Of the thread's `n`th sum. `member` is its place in the warpgroup.
  static Expr rowOf(const Expr &member, int64_t n);
  static Expr columnOf(const Expr &member, int64_t n);
  /// The sums as runs of 2, or of 8, for which four threads trade pairs. They need not if the right
  /// operand's lines were permuted on their way in.
  std::vector<ResultRun> runsOf(const Expr &member, mlir::ValueRange sums, int64_t length,
                                bool isPermuted = false);
  /// The sums one by one, with a warp's side by side in a row. They pass through `room`, which has
  /// kExchangeWords.
  std::vector<ResultRun> rowsOf(const Expr &member, mlir::ValueRange sums, const Array &room);
  static constexpr int64_t kExchangePitch = kWarp + 8, kExchangeWords = kRows * kExchangePitch;
  /// The line that belongs in a tile's row `row`, so that a thread's sums are runs of 8.
  static Expr permutedLine(const Expr &row);
  static constexpr int64_t kPermutedLines = 32;

private:
  mlir::Value describe(const SharedTile &tile, const Expr &firstLine, int64_t depth);
  Values issue(const std::vector<Values> &lefts, bool isLeftTransposed, const SharedTile &right,
               mlir::ValueRange sums);

  KernelWriter &writer;
  mlir::Type element;
  bool isInBatch = false;
};

} // namespace tensmith::gpu::hopper
