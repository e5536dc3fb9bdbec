// Instructions that multiply several neighbouring elements in each lane, and add them to its sum.
#pragma once

#include "compiler/codegen/cpu/KernelWriter.h"

namespace tensmith::cpu {

/// How a contraction's operands are multiplied.
struct Dot {
  /// Goes by the type that the left operand is widened from: bytes, by signed ones; integers of 16
  /// bits; or 16-bit floats, by the same. Any other product has a group of one.
  static Dot of(graph::ContractOp op, const Machine &machine);
  static Dot ofElement(mlir::Type element, const Machine &machine);

  bool isOfBytes() const { return group > 1 && element.isInteger(8); }
  /// Whether the machine is better off with these groups than with widened operands.
  bool suits(const Machine &machine) const;

  /// The operand's value in `element`.
  mlir::Value narrowed(mlir::ImplicitLocOpBuilder &ir, mlir::Value wide) const;
  /// What an operand's region yields for `narrow`.
  mlir::Value widened(mlir::ImplicitLocOpBuilder &ir, mlir::Value narrow, bool isLeft) const;

  mlir::Type element;
  /// Of elements that follow each other in the sum.
  int64_t group = 1;
  bool isLeftUnsigned = false;
};

/// What the left operand is in the padding, if it chooses that with a select.
std::optional<int64_t> paddingOf(mlir::Value narrow);

} // namespace tensmith::cpu
