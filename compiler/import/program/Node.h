// One op as its rule sees it. Every accessor checks what it gives.
#pragma once

#include "compiler/import/program/Importer.h"

namespace tensmith::program {

struct Node {
  Importer &importer;
  Builder &builder;
  const Op &op;
  /// The op's, unless a composite or a custom call stands for another op.
  const Attributes &attributes;
  Frame &frame;
  Values operands;

  const Value &tensor(size_t index) const;
  /// The operands from `begin` to `end`, or to the last.
  Values tensors(size_t begin, size_t end = SIZE_MAX) const;
  /// Must be a tensor.
  const Type &resultType(size_t index = 0) const;
  const Element &resultElement(size_t index = 0) const { return resultType(index).element; }
  /// Must be static.
  Shape resultShape(size_t index = 0) const;
  const Region &region(size_t index) const;
  /// The body of the one function that a custom call refers to.
  const Region &calledComputation() const;

  /// An attribute that is an axis of a tensor of `rank`.
  size_t axis(std::string_view name, size_t rank, std::optional<int64_t> fallback = {}) const;
  /// The same for a list, whose axes must differ.
  Axes axes(std::string_view name, size_t rank) const;
  /// An attribute with `count` integers. If it is absent or empty, each is `fallback`.
  Exprs sizes(std::string_view name, size_t count, std::optional<int64_t> fallback = {}) const;

  enum Range : uint8_t { NonNegative, AnySign };
  /// The `count` elements of an operand, which are waited for if they depend on data.
  Exprs integersIn(size_t index, size_t count, Range range = NonNegative) const;
  /// The shape of result `result`, from an operand where it is not static.
  Shape shapeIn(size_t index, size_t result = 0) const;
};

void requireDistinct(Axes axes, std::string_view role);
void requireSameElement(const Value &a, const Value &b);
/// The value of an integer, limited so that a sum of indices cannot overflow.
Index indexOf(Scalar integer);

} // namespace tensmith::program
