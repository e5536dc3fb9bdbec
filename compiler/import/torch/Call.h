// One call of an ATen op, as its rule sees it. Operands are numbered as in the op's schema, and
// every accessor checks what it gives.
#pragma once

#include "compiler/builder/Elementwise.h"
#include "compiler/import/program/Node.h"

namespace tensmith::torch {

using program::fail;
using program::Value;
using program::Values;

class Call {
public:
  explicit Call(program::Node &node) : node(node), builder(node.builder) {}

  /// False of `None`, and of an operand that an older PyTorch did not have.
  bool has(size_t index) const;
  const Value &value(size_t index) const;
  const Values &list(size_t index) const;

  /// A number counts as a tensor of rank 0.
  Tensor tensor(size_t index) const;
  Tensor tensor(size_t index, ElementType type) const;
  Tensor optionalTensor(size_t index) const { return has(index) ? tensor(index) : Tensor(); }
  /// A `None` among them is an absent tensor.
  Tensors tensors(size_t index) const;

  // Integers that may depend on the inputs. One that depends on data is waited for.

  Expr size(size_t index) const;
  Exprs sizes(size_t index) const;

  // These must be constants.

  std::optional<double> constant(size_t index) const;
  double real(size_t index) const;
  std::vector<double> reals(size_t index) const;
  int64_t integer(size_t index) const;
  /// A list of one stands for `count` equal integers. None may be under `least`.
  std::vector<int64_t> integers(size_t index, size_t count, int64_t least) const;
  bool flag(size_t index) const { return has(index) && integer(index) != 0; }
  /// Empty for `None`.
  std::string text(size_t index) const;

  /// A negative axis counts from the end.
  size_t axis(size_t index, size_t rank) const;
  /// From one axis or a list of them, in the order given.
  Axes axes(size_t index, size_t rank) const;

  /// Of a result. PyTorch has promoted the operands' types, so no rule needs to.
  ElementType type(size_t result = 0) const { return node.resultElement(result).storage(); }

  program::Node &node;
  Builder &builder;
};

/// What a rule gives.
struct Results {
  Results() = default;
  Results(Value value) : values{std::move(value)} {}
  Results(Tensor tensor) : Results(Value::of(tensor)) {}
  Results(const Tensors &tensors);

  Values values;
};

Value listOf(Values members);
inline Value listOf(const Tensors &tensors) { return listOf(Results(tensors).values); }

/// `position`, plus `size` if it is negative.
Index fromEnd(const Index &position, const Dim &size);
/// Demands that `x` stretches to `shape`.
Tensor broadcastTo(Tensor x, const Shape &shape);

} // namespace tensmith::torch
