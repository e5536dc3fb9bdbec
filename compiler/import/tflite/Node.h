// An operator as its rule sees it.
#pragma once

#include "compiler/import/tflite/Importer.h"

#include <fmt/format.h>

namespace tensmith::tflite {

/// The size that a reshape infers.
inline Dim quotientOf(const Dim &total, const Dim &others) {
  return exactDiv(total, others).value_or(floorDiv(total, max(others, 1)));
}

/// Every accessor checks what it returns, and fails at the node if it is absent or of the wrong
/// kind.
class Node {
public:
  Node(Importer &importer, Scope &scope, const Operator &op)
      : importer(importer), builder(importer.builder), scope(scope), op(op), options(op.options) {}

  template <typename... Arguments>
  [[noreturn]] void fail(fmt::format_string<Arguments...> text, Arguments &&...arguments) const {
    builder.fail(fmt::format(text, std::forward<Arguments>(arguments)...));
  }

  /// Whether quantized arithmetic must give the bits of the reference kernels.
  bool isExact() const { return importer.options.exactIntegers; }

  // Inputs.

  size_t inputCount() const { return op.inputs.size(); }
  bool has(size_t input) const { return input < op.inputs.size() && op.inputs[input] != kAbsent; }
  const TensorInfo &info(size_t input) const;
  Value value(size_t input) const;
  Values values(size_t first = 0) const;
  /// To be moved, and not computed with: its elements may be complex.
  Tensor stored(size_t input) const { return value(input).tensor(builder); }
  Tensor tensor(size_t input) const;
  /// The one element of a tensor, as one of rank 0.
  Tensor scalar(size_t input) const;

  /// The elements of a small integer tensor, read back at run time if they depend on data.
  Numbers integers(size_t input) const;
  Number integer(size_t input) const;
  /// Integers that may not be negative.
  Dim size(const Number &number) const;
  Shape sizes(size_t input) const;
  /// Elements that must be known at compile time, because a rank or the kind of op depends on them.
  std::vector<int64_t> constants(size_t input) const;
  int64_t constant(size_t input) const;
  /// Absent unless the input is one constant float.
  std::optional<double> knownReal(size_t input) const;

  /// Gives a new value to an input that is a variable tensor.
  void assign(size_t input, Tensor value) const;

  // Outputs, as the model declares them.

  const TensorInfo &resultInfo(size_t output = 0) const;
  ElementType resultType(size_t output = 0) const {
    return elementTypeOf(builder, resultInfo(output));
  }

  /// A negative axis counts from the end.
  size_t axis(int64_t given, size_t rank) const;
  /// An option that is a count or a step.
  int64_t positive(Field field, std::string_view role, int32_t fallback = 0) const;

  Importer &importer;
  Builder &builder;
  Scope &scope;
  const Operator &op;
  const Table &options;
};

} // namespace tensmith::tflite
