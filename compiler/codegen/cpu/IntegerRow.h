// The product of one row of floats with weights that are `code * scale`, on integers. Converting
// each code to a float would take most of its time. So the row is rounded to 16 bits instead, with
// a scale for each round of steps:
//
//   sum(x * (field + offset) * scale) = scale * rowScale * (sum(q * field) + offset * sum(q))
#pragma once

#include "compiler/codegen/cpu/Columns.h"

namespace tensmith::cpu {

/// On a contraction that may be computed so: the bits of each field in the words of its codes, and
/// the offset.
inline constexpr llvm::StringLiteral kCodesInWords = "codes_in_words";

class IntegerRow {
public:
  /// For a product of one row and no batch.
  static bool suits(graph::ContractOp op, const Columns &weights);
  IntegerRow(KernelWriter &writer, graph::ContractOp op, Columns &weights);

  /// Rounds the row, unless this worker has done so already.
  void stage(Pointer row);
  /// Adds the round that begins at `start`, which has the op's indices but for the column.
  Values addRound(const Tile &tile, const Exprs &start, const Expr &firstColumn,
                  mlir::ValueRange totals);

private:
  void stageRound(Pointer row, const Expr &round);

  KernelWriter &writer;
  graph::ContractOp op;
  Columns &weights;
  int64_t bits, offset;
  Expr rounds;
  /// The rounded row, and of each round `rowScale` and `offset * sum(q)`.
  Pointer rounded, scales, corrections;
};

} // namespace tensmith::cpu
