#include "compiler/builder/Call.h"

#include "compiler/builder/BuilderState.h"
#include "compiler/graph/Graph.h"

namespace tensmith {

Tensors callExternal(Builder &builder, std::string_view name, const Tensors &inputs,
                     const std::vector<CallResult> &results, const Dispatch *dispatch) {
  if (builder.state().region)
    builder.fail("a function with no body cannot be called for single elements");
  mlir::ImplicitLocOpBuilder &ir = builder.state().ir;
  Values operands;
  llvm::SmallVector<mlir::Type> resultTypes;
  llvm::SmallVector<int32_t> types;
  for (Tensor input : inputs) {
    operands.push_back(irValueOf(input));
    types.push_back(static_cast<int32_t>(input.type()));
  }
  for (const auto &[type, shape] : results) {
    checkLimits(builder, shape);
    resultTypes.push_back(graph::TensorType::get(shape, irTypeOf(type, ir.getContext())));
    types.push_back(static_cast<int32_t>(type));
  }
  auto call =
      graph::CallOp::create(ir, resultTypes, llvm::StringRef(name), operands, types, nullptr);
  if (dispatch) {
    call.setDispatchAttr(ir.getDictionaryAttr(
        {{"files", ir.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(dispatch->files))},
         {"workgroup_size", ir.getDenseI64ArrayAttr(dispatch->workgroupSize)},
         {"read_only", ir.getDenseBoolArrayAttr(llvm::to_vector_of<bool>(dispatch->isReadOnly))},
         {"tied", ir.getDenseI64ArrayAttr(dispatch->ties)}}));
    Exprs launch = dispatch->workgroups;
    llvm::append_range(launch, dispatch->constants);
    call.setLaunch(launch);
  }
  Tensors tensors;
  for (auto [value, result] : llvm::zip(call.getResults(), results))
    tensors.emplace_back(builder, value.getAsOpaquePointer(), result.type);
  return tensors;
}

} // namespace tensmith
