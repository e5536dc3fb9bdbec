#include "compiler/graph/RegionWriter.h"
#include "compiler/graph/Signature.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

Type demoted(Type type) {
  if (auto tensor = dyn_cast<graph::TensorType>(type))
    return graph::TensorType::get(tensor.getShape(), demoted(tensor.getElementType()));
  return type.isF64() ? Float32Type::get(type.getContext()) : type;
}

/// For an op that must still give an f64: `narrow` makes what its users get instead.
void narrowResult(Operation *op, function_ref<Value(OpBuilder &, Value)> narrow) {
  Value wide = op->getResult(0);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(wide.getUses()));
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  Value narrowed = narrow(builder, wide);
  for (OpOperand *use : uses)
    use->set(narrowed);
}

Value narrowScalar(OpBuilder &builder, Value wide) {
  return builder.createOrFold<arith::TruncFOp>(wide.getLoc(), builder.getF32Type(), wide);
}

Value narrowTensor(OpBuilder &builder, Value wide) {
  return createMap(builder, wide.getLoc(), shapeOf(wide),
                   [&](RegionWriter &writer) {
                     return Values{narrowScalar(
                         writer.ir, writer.read(wide, indexRange(shapeOf(wide).size())))};
                   })
      .getResult(0);
}

/// Its operands have been demoted already.
void demote(Operation *op) {
  bool isWide =
      op->getNumResults() == 1 && demoted(op->getResultTypes()[0]) != op->getResultTypes()[0];
  if (isa<ConstantOp>(op) && isWide)
    return narrowResult(op, narrowTensor);
  if (isa<arith::BitcastOp>(op) && isWide)
    return narrowResult(op, narrowScalar);

  if (auto call = dyn_cast<CallOp>(op)) {
    SmallVector<int32_t> types(call.getTypes());
    llvm::replace(types, int32_t(ElementType::F64), int32_t(ElementType::F32));
    call.setTypes(types);
  }
  OpBuilder builder(op);
  if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && isWide)
    constant.setValueAttr(builder.getF32FloatAttr(
        static_cast<float>(cast<FloatAttr>(constant.getValue()).getValueAsDouble())));
  if (isa<arith::BitcastOp>(op) && op->getResultTypes()[0].isInteger(64))
    op->setOperand(
        0, arith::ExtFOp::create(builder, op->getLoc(), builder.getF64Type(), op->getOperand(0)));
  for (Value result : op->getResults())
    result.setType(demoted(result.getType()));
  for (Region &region : op->getRegions())
    for (Value argument : region.getArguments())
      argument.setType(demoted(argument.getType()));
  if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
      op->getOperand(0).getType() == op->getResultTypes()[0]) {
    op->replaceAllUsesWith(op->getOperands());
    op->erase();
  }
}

} // namespace

void demoteF64(func::FuncOp function) {
  Signature signature = signatureOf(function);
  for (auto *ports : {&signature.inputs, &signature.outputs})
    for (Port &port : *ports)
      if (port.type == ElementType::F64)
        port.type = ElementType::F32;
  std::vector<Operation *> ops;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  llvm::for_each(ops, demote);
  function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                     yieldedBy(function.front()).getTypes()));
  setSignature(function, signature);
}

} // namespace tensmith
