#pragma once

#include "compiler/import/onnx/Node.h"

namespace tensmith::onnx {

/// A set of axes that is known only at run time. Ranks are static, so an op treats every axis in
/// both ways at once, with sizes that are 1 for the way that does not apply.
class AxisChoice {
public:
  enum class Repeats : uint8_t { Refused, Allowed };
  /// The axes that an input lists, of a tensor of `rank`.
  AxisChoice(Node &node, size_t input, size_t rank, Repeats repeats = Repeats::Refused);

  /// Chooses every axis if the list is empty.
  void defaultToAll();

  /// For each axis, its size in `ifChosen` or else in `otherwise`.
  Shape pick(const Shape &ifChosen, const Shape &otherwise) const;
  /// The sizes of the axes that are not chosen, of which there are `count`.
  Shape drop(const Shape &shape, size_t count) const;
  /// The inverse, with 1 for each chosen axis.
  Shape insertOnes(const Shape &shape) const;
  /// For one chosen axis: the product of the sizes before it, its own, and that of those after it.
  Shape around(const Shape &shape) const;
  /// A vector with `values[n]` at the nth listed axis, and the elements of `defaults` elsewhere.
  Tensor spread(Tensor values, Tensor defaults) const;

private:
  /// 1 if `axis` is not chosen and is the nth such axis, else 0.
  Expr isNthOther(size_t axis, size_t n) const;

  Builder &builder;
  Tensor listed;
  /// 1 or 0 for each axis.
  Exprs isChosen;
};

} // namespace tensmith::onnx
