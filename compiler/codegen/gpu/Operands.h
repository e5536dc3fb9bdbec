// What the templates can do with the operands of a product.
#pragma once

#include "compiler/codegen/gpu/KernelWriter.h"
#include "compiler/graph/Loops.h"

namespace tensmith::gpu {

/// A contraction's indices, by the operands that use them.
struct ProductAxes {
  explicit ProductAxes(graph::ContractOp op);
  graph::Order batch, rows, columns, depth;
};

/// A run of results in one row of a tile, from a column that is a multiple of its length.
struct ResultRun {
  Expr row, column;
  Values values;
};

/// One of a contraction's matrices of results.
class ProductMatrix {
public:
  ProductMatrix(graph::ContractOp op, Exprs batch);

  /// Each part may be left empty, for zeros.
  Exprs indicesOf(const Exprs &row, const Exprs &column, const Exprs &depth) const;
  /// Evaluates the epilogue on the runs of the tile at `firstRow` and `firstColumn`.
  void finish(KernelWriter &writer, const Expr &firstRow, const Expr &firstColumn,
              llvm::ArrayRef<ResultRun> runs);

private:
  graph::ContractOp op;
  ProductAxes axes;
  Exprs batch;
};

/// Of the widest element that a region writes, or yields.
int64_t resultBytesOf(mlir::Region &region);

/// The 16-bit float that an operand's region only widens, if it does.
mlir::Value halfOperandOf(mlir::Region &region);
/// The type in which the machine's matrix instructions can take all the operands, if any.
mlir::Type matrixTypeOf(llvm::ArrayRef<mlir::Region *> operands, const Machine &machine);

/// Of 16-bit elements, in a unit of four words.
inline constexpr int64_t kQuadHalves = 8;

/// An operand that can go to shared memory as it is stored, four aligned words at a time.
struct DirectRead {
  graph::ReadOp read;
  /// The op's indices that each side of a tile runs through.
  graph::Order lines, depth;
  bool runsAlongDepth;
};
std::optional<DirectRead> directReadOf(mlir::Region &region, const graph::Order &lines,
                                       const graph::Order &depth);

} // namespace tensmith::gpu
