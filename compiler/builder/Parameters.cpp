#include "compiler/builder/Parameters.h"

#include "compiler/builder/BuilderState.h"
#include "compiler/graph/External.h"

namespace tensmith {
namespace {

void mark(Tensor constant, graph::WeightMark weight) {
  weight.type = constant.type();
  setMark(irValueOf(constant).getDefiningOp<graph::ConstantOp>(), weight);
}

} // namespace

Tensor parameter(Builder &builder, std::string_view scope, std::string_view name, ElementType type,
                 const std::vector<int64_t> &shape) {
  Shape dims(shape.begin(), shape.end());
  checkLimits(builder, dims);
  mlir::ImplicitLocOpBuilder &ir = builder.state().ir;
  auto tensor = graph::TensorType::get(dims, irTypeOf(type, ir.getContext()));
  mlir::Value value =
      graph::ConstantOp::create(ir, tensor, graph::newExternal(tensor, "parameter"));
  Tensor result(builder, value.getAsOpaquePointer(), type);
  mark(result, {.scope = std::string(scope), .name = std::string(name)});
  return result;
}

void markWeight(Tensor constant, std::string_view name, const void *source) {
  mark(constant, {.name = std::string(name), .source = reinterpret_cast<intptr_t>(source)});
}

void markFixedWeight(Tensor constant, std::string_view name) {
  mark(constant, {.name = std::string(name), .isFixed = true});
}

} // namespace tensmith
