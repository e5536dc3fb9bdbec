// Elements that are known without running a kernel: constants, and expressions of dimensions.
#pragma once

#include "compiler/graph/Expr.h"
#include "format/ElementType.h"

namespace tensmith::onnx {

struct Number {
  /// An integer or a Bool. Exporters also take sizes through floats, as in `floor(float(n) / 2)`;
  /// such a float is `value / divisor`.
  Expr value, divisor = 1;
  /// A constant float, instead.
  std::optional<double> real;
  /// Set where `value` is a size, whether or not its form shows that.
  bool isSize = false;

  static Number ofSize(const Expr &size) { return {.value = size, .isSize = true}; }
  static Number ofReal(double real) { return {.real = real}; }

  bool isConstant() const { return real || (value.isConstant() && divisor == Expr(1)); }
  bool isNonNegative() const;
  /// Of a constant.
  double asReal() const { return real.value_or(static_cast<double>(value.constantTerm())); }
};
using Numbers = std::vector<Number>;

/// Absent where the result cannot be written as a Number, and a kernel must compute it.
using Folded = std::optional<Number>;

/// Converts between element types, or rounds or wraps the result of arithmetic to its own type.
Folded foldCast(const Number &x, ElementType from, ElementType to);

// The operands have one type, and are floats if `type` is.

Folded foldAdd(const Numbers &x, ElementType type);
Folded foldSubtract(const Numbers &x, ElementType type);
Folded foldMultiply(const Numbers &x, ElementType type);
Folded foldDivide(const Numbers &x, ElementType type);
/// Only where neither operand is negative, so that every kind of remainder agrees.
Folded foldModulo(const Numbers &x, ElementType type);
Folded foldMin(const Numbers &x, ElementType type);
Folded foldMax(const Numbers &x, ElementType type);
Folded foldNegate(const Numbers &x, ElementType type);
Folded foldAbs(const Numbers &x, ElementType type);
Folded foldFloor(const Numbers &x, ElementType type);
Folded foldCeil(const Numbers &x, ElementType type);
Folded foldSqrt(const Numbers &x, ElementType type);
Folded foldReciprocal(const Numbers &x, ElementType type);
Folded foldLess(const Numbers &x, ElementType type);
Folded foldLessOrEqual(const Numbers &x, ElementType type);
Folded foldGreater(const Numbers &x, ElementType type);
Folded foldGreaterOrEqual(const Numbers &x, ElementType type);
Folded foldEqual(const Numbers &x, ElementType type);
Folded foldNot(const Numbers &x, ElementType type);
/// The first operand is the condition.
Folded foldSelect(const Numbers &x, ElementType type);

/// 1 if an integer is negative, else 0.
Expr isNegative(const Number &x);

} // namespace tensmith::onnx
