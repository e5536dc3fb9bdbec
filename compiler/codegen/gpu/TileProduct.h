// A workgroup's product of two tiles in shared memory, by matrix instructions or by each thread's
// own multiply-adds. Contraction and attention are loops around it.
#pragma once

#include "compiler/codegen/gpu/KernelWriter.h"
#include "compiler/codegen/gpu/Tiling.h"

namespace tensmith::gpu {

enum Side : uint8_t { Left, Right };

/// Several indices, taken as one in row-major order, and where a tile starts along them.
struct Span {
  Exprs shape;
  Expr start;
};

/// One operand's tile. Its lines are the result's rows on the left, and its columns on the right.
struct OperandTile {
  mlir::Region &region;
  Span lines, depth;
  llvm::function_ref<Exprs(const Exprs &line, const Exprs &depth)> indicesOf;
};

/// Whether `region` reads memory more densely along `index` than along `other`.
bool isDenserAlong(mlir::Region &region, unsigned index, std::optional<unsigned> other);

class TileProduct {
public:
  /// `runsAlongDepth` tells of each side how its threads should take runs of elements.
  TileProduct(KernelWriter &writer, const Tile &tile, mlir::Region &anOperand,
              std::array<bool, 2> runsAlongDepth);

  /// Takes shared memory for `slots` tiles of an operand.
  void allocate(Side side, int64_t slots = 1);
  /// Takes what `forEachResult` needs, if anything.
  void allocateResults();

  /// This thread's part of a tile, in registers. Depth past the end is zero.
  Values fetch(Side side, const OperandTile &operand);
  void stage(Side side, mlir::ValueRange fetched, const Expr &slot = 0);
  /// Starts to copy a DirectRead's tile, in place of those two.
  void startCopy(Side side, const OperandTile &operand, const Expr &slot);
  /// Stages f32 values of the thread's own making: whole runs along one line.
  void stageLine(Side side, const Expr &line, const Expr &firstDepth, mlir::ValueRange values);

  Values zeros();
  Values accumulate(mlir::ValueRange sums, const Expr &slot = 0);
  /// Gives `body` this thread's results, some at a time and always in the same order. It may pass
  /// barriers. `length` is the length of run that suits the caller.
  void forEachResult(mlir::ValueRange sums, int64_t length,
                     llvm::function_ref<void(llvm::ArrayRef<ResultRun>)> body);

private:
  struct Operand {
    int64_t lines, pitch, slotSize;
    bool runsAlongDepth;
    /// In shared memory.
    bool isDepthLast;
    /// How many threads, or subgroups, lie along the lines.
    int64_t ways;
    Array array;
  };
  /// Where one of a thread's runs starts within the tile.
  struct Start {
    Expr line, depth;
    Exprs guards;
  };

  std::vector<Start> runsOf(const Operand &operand) const;
  /// Of each element of those runs.
  std::vector<Point> pointsOf(const Operand &operand, const OperandTile &source);
  Expr addressOf(const Operand &operand, const Expr &line, const Expr &depth,
                 const Expr &slot) const;
  /// The `n`th line that this thread, or the `n`th matrix that its subgroup, works on.
  Expr ownLine(Side side, int64_t n) const;
  int64_t ownCount(Side side) const;
  int64_t resultPitch() const;

  KernelWriter &writer;
  Tile tile;
  mlir::Type sumType, stagedType;
  int64_t runLength;
  std::array<Operand, 2> operands;
  Array results;
};

} // namespace tensmith::gpu
