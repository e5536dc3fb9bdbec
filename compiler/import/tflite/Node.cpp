#include "compiler/import/tflite/Node.h"

#include "compiler/import/onnx/Sizes.h"

namespace tensmith::tflite {

const TensorInfo &Node::info(size_t input) const {
  if (!has(input))
    fail("input {} is missing", input);
  return scope.subgraph.tensors[op.inputs[input]];
}

const TensorInfo &Node::resultInfo(size_t output) const {
  if (output >= op.outputs.size())
    fail("output {} is missing", output);
  return scope.subgraph.tensors[op.outputs[output]];
}

Value Node::value(size_t input) const {
  ElementType declared = elementTypeOf(builder, info(input));
  Value found = importer.lookUp(scope, op.inputs[input]);
  if (found.type() != declared)
    fail("input {} has type {}, but is given {}", input, info(input).type->name,
         nameOf(found.type()));
  return found;
}

Values Node::values(size_t first) const {
  Values all;
  for (size_t n = first; n < inputCount(); ++n)
    all.push_back(value(n));
  return all;
}

Tensor Node::tensor(size_t input) const {
  if (info(input).type->kind != TensorType::Plain)
    fail("input {} has type {}, which the op does not support", input, info(input).type->name);
  return stored(input);
}

Tensor Node::scalar(size_t input) const { return reshape(stored(input), {}); }

Numbers Node::integers(size_t input) const {
  Value given = value(input);
  if (isFloat(given.type()) || info(input).type->kind != TensorType::Plain)
    fail("input {} must have an integer type, got {}", input, info(input).type->name);
  std::optional<int64_t> count = product(given.shape()).constant();
  if (!count || *count > onnx::kMaxKnownElements)
    fail("input {} must have a small, fixed number of elements, got shape {}", input,
         builder.describe(given.shape()));
  return onnx::integersOf(builder, given, *count);
}

Number Node::integer(size_t input) const {
  Numbers numbers = integers(input);
  if (numbers.size() != 1)
    fail("input {} must have one element, got {}", input, numbers.size());
  return numbers.front();
}

Dim Node::size(const Number &number) const { return onnx::sizeFrom(builder, number); }

Shape Node::sizes(size_t input) const {
  Shape shape;
  for (const Number &number : integers(input))
    shape.push_back(size(number));
  onnx::requirePossible(builder, shape);
  return shape;
}

std::vector<int64_t> Node::constants(size_t input) const {
  std::vector<int64_t> known;
  for (const Number &number : integers(input)) {
    if (!number.isConstant())
      fail("input {} ({:?}) must be known at compile time", input, info(input).name);
    known.push_back(number.value.constantTerm());
  }
  return known;
}

int64_t Node::constant(size_t input) const {
  std::vector<int64_t> known = constants(input);
  if (known.size() != 1)
    fail("input {} must have one element, got {}", input, known.size());
  return known.front();
}

std::optional<double> Node::knownReal(size_t input) const {
  Value given = value(input);
  return given.elements() && given.elements()->size() == 1 ? given.elements()->front().real
                                                           : std::nullopt;
}

void Node::assign(size_t input, Tensor value) const {
  if (!info(input).isVariable)
    fail("input {} ({:?}) must be a variable", input, info(input).name);
  Variables &variables = importer.variables;
  variables.write(variables.ofTensor(scope.index, op.inputs[input]), value);
}

size_t Node::axis(int64_t given, size_t rank) const {
  auto count = static_cast<int64_t>(rank);
  if (given < -count || given >= count)
    fail("axis {} is out of range for rank {}", given, rank);
  return given < 0 ? given + count : given;
}

int64_t Node::positive(Field field, std::string_view role, int32_t fallback) const {
  int32_t given = options.scalar(field, fallback);
  if (given < 1)
    fail("{} must be positive, got {}", role, given);
  return given;
}

} // namespace tensmith::tflite
