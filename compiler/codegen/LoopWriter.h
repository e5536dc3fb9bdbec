// Loops and branches, for the templates of every target.
//
// Loop counters are indices of one growing Domain, so every address is simplified with their ranges
// before it becomes arithmetic, and a guard that the loops already ensure costs nothing.
#pragma once

#include "compiler/graph/IndexEmitter.h"

namespace tensmith {

class LoopWriter : public graph::IndexEmitter {
public:
  LoopWriter(mlir::ImplicitLocOpBuilder &ir, unsigned indexBits)
      : IndexEmitter(ir, Division::UnsignedWhereProved, indexBits) {}

  using Body = llvm::function_ref<Values(const Expr &, mlir::ValueRange carried)>;
  Values loop(const Expr &count, mlir::ValueRange initial, Body body);
  void loop(const Expr &count, llvm::function_ref<void(const Expr &)> body);
  /// Nested loops, the first outermost.
  Values loops(const Exprs &counts, mlir::ValueRange initial,
               llvm::function_ref<Values(const Exprs &, mlir::ValueRange)> body);
  /// Takes the first branch if no guard is negative.
  Values branch(const Exprs &guards, llvm::function_ref<Values()> taken,
                llvm::function_ref<Values()> otherwise);
  Values branch(mlir::Value condition, llvm::function_ref<Values()> taken,
                llvm::function_ref<Values()> otherwise);
  void when(const Exprs &guards, llvm::function_ref<void()> taken,
            llvm::function_ref<void()> otherwise = nullptr);
  /// A new index for a value known to be in `[0, bound)`.
  Expr let(const Expr &value, const Expr &bound);
  Expr let(mlir::Value value, const Expr &bound);
};

/// Of guards that a Domain has simplified.
inline bool neverHold(const Exprs &guards) { return guards == Exprs{-1}; }

inline Values joined(mlir::ValueRange a, mlir::ValueRange b) {
  Values both(a);
  llvm::append_range(both, b);
  return both;
}

inline int64_t bytesOf(mlir::Type element) { return (element.getIntOrFloatBitWidth() + 7) / 8; }
/// For cost models.
inline int64_t typical(const Expr &size) {
  return std::max<int64_t>(int64_t(std::min(estimate(size), 0x1p40)), 1);
}

} // namespace tensmith
