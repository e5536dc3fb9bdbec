// Instructions that multiply several neighbouring elements in each lane, and add them to its sum.
#pragma once

#include "compiler/codegen/cpu/KernelWriter.h"

namespace tensmith::cpu {

/// How a contraction's operands are multiplied.
struct Dot {
  /// Goes by the type that the left operand is widened from: unsigned bytes, by signed ones;
  /// integers of 16 bits; or bf16, by the same. Any other product has a group of one.
  static Dot of(graph::ContractOp op, const Machine &machine);

  /// The operand's value in `element`.
  mlir::Value narrowed(mlir::ImplicitLocOpBuilder &ir, mlir::Value wide) const;
  /// What an operand's region yields for `narrow`.
  mlir::Value widened(mlir::ImplicitLocOpBuilder &ir, mlir::Value narrow, bool isLeft) const;
  /// The registers that a step takes, besides the tile's and one for each operand.
  int64_t spareRegisters(const Machine &machine) const;
  /// `a` and `b` have a group of elements for each lane of `sums`.
  mlir::Value multiplyAdd(KernelWriter &writer, mlir::Value a, mlir::Value b,
                          mlir::Value sums) const;

  mlir::Type element;
  /// Of elements that follow each other in the sum.
  int64_t group = 1;
};

/// What the left operand is in the padding, if it chooses that with a select.
std::optional<int64_t> paddingOf(mlir::Value narrow);

} // namespace tensmith::cpu
