#include "compiler/import/program/ExternalCall.h"

#include "compiler/builder/Call.h"

namespace tensmith::program {
namespace {

void requirePlain(const Element &element) {
  if (!element.isPlain())
    fail("a function with no body cannot take or give {}", element.str());
}

} // namespace

Values lowerExternalCall(const Node &node) {
  std::string name = node.attributes.text("callee");
  Tensors inputs;
  for (const Value &operand : node.tensors(0)) {
    requirePlain(operand.element);
    inputs.push_back(operand.parts[0]);
  }
  std::vector<CallResult> results;
  for (size_t n = 0; n < node.op.results.size(); ++n) {
    const Type &type = node.resultType(n);
    requirePlain(type.element);
    Shape shape;
    for (int64_t size : type.shape) {
      size_t axis = shape.size();
      if (size == kDynamic && (inputs.empty() || axis >= inputs[0].rank()))
        fail("dimension {} of result {} of @{} is dynamic, so the first argument must have it",
             axis, n, name);
      shape.push_back(size == kDynamic ? inputs[0].dim(axis) : Dim(size));
    }
    results.push_back({type.element.storage(), shape});
  }
  Values values;
  for (Tensor result : callExternal(node.builder, name, inputs, results))
    values.push_back(Value::of(result));
  return values;
}

} // namespace tensmith::program
