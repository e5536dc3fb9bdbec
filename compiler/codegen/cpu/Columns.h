// A contraction's right operand, as the target's `configure` has packed it.
#pragma once

#include "compiler/codegen/cpu/Tile.h"

namespace tensmith::cpu {

class Columns {
public:
  /// Gives a tile's vectors at a step of the sum.
  using Decoder = std::function<Values(const Expr &step)>;
  /// Each has a word of codes and its scales to keep in registers.
  static constexpr int64_t kMostDecodedVectors = 4;

  Columns(KernelWriter &writer, graph::ContractOp op, const Dot &dot);

  /// Whether the weights are stored narrower than they are multiplied.
  bool needDecoding() const { return arithmetic > 0; }
  /// With fewer row tiles, each had better decode the weights in its registers.
  int64_t passesWorthDecodingAhead() const;
  /// The steps after which decoding repeats itself.
  int64_t period() const;
  /// If a weight is a product of floats, the operand that stays the same through a period.
  std::optional<unsigned> scaleOperand() const;
  /// The elements of `largest` that a panel has for each step.
  int64_t stepSize() const { return stepSizeOf(largest); }

  /// The first column of each of a tile's vectors.
  Exprs columnsOf(const Tile &tile, const Expr &firstColumn);
  /// `start` has the op's indices at step 0, but for the column.
  Decoder decoder(const Tile &tile, const Exprs &start, const Expr &firstColumn);
  /// Fetches all that a tile at `firstColumn` will decode in the `period` steps from `step`.
  void prefetch(const Tile &tile, const Exprs &start, const Expr &firstColumn, const Expr &step);
  /// Writes the vectors of so many steps, one after another.
  void store(const Decoder &decode, const Expr &steps, Pointer target);

  /// The read of the most bytes.
  graph::ReadOp largest;

private:
  int64_t stepSizeOf(graph::ReadOp read) const;

  KernelWriter &writer;
  graph::ContractOp op;
  const Dot &dot;
  /// Of the ops that take a stored element to the type of `dot`.
  int64_t arithmetic = 0;
};

} // namespace tensmith::cpu
