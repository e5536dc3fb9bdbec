// A CPU computes 16-bit floats in f32 anyway, so rounding after each op costs both time and
// accuracy. Each rounding moves down to the value's users, and is dropped where they widen again:
//
//   %t = map { truncf(%x) }                %t = map { %x }
//   map { extf(read %t + read %y) }   ->   map { read %t + extf(read %y) }
//
// What is left rounds what the model casts, and what is returned, concatenated, scattered or
// carried by a loop. Inputs, weights and copies of them stay narrow.
#include "compiler/target/cpu/WidenHalves.h"

#include "compiler/graph/RegionWriter.h"
#include "compiler/graph/Rounding.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// The f32 that `value` is rounded from, if that rounding may be left out.
Value unrounded(Value value) {
  auto rounding = value.getDefiningOp<arith::TruncFOp>();
  bool isOptional = rounding && isHalf(value.getType()) && rounding.getIn().getType().isF32() &&
                    !rounding->hasAttr(kMustRound);
  return isOptional ? rounding.getIn() : Value();
}

/// Makes an op's 16-bit result an f32, and gives its users the rounding of that.
void roundAfter(Operation *op) {
  Value result = op->getResult(0);
  Type half = result.getType();
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  result.setType(builder.getF32Type());
  auto rounding = arith::TruncFOp::create(builder, op->getLoc(), half, result);
  result.replaceAllUsesExcept(rounding, rounding);
}

bool gainsByWidening(Operation *op) {
  if (llvm::none_of(op->getOperandTypes(), isHalf))
    return false;
  if (isa<arith::SelectOp, arith::CmpFOp, arith::NegFOp, arith::MinimumFOp, arith::MaximumFOp,
          arith::ExtFOp>(op))
    return llvm::any_of(op->getOperands(), unrounded);
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::RemFOp>(op) ||
         isa<math::MathDialect>(op->getDialect());
}

void widenScalar(Operation *op) {
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands()) {
    if (Value wide = unrounded(operand.get()))
      operand.set(wide);
    else if (isHalf(operand.get().getType()))
      operand.set(
          builder.createOrFold<arith::ExtFOp>(op->getLoc(), builder.getF32Type(), operand.get()));
  }
  Value result = op->getResult(0);
  if (isHalf(result.getType()))
    roundAfter(op);
  else if (isa<arith::ExtFOp>(op) && result.getType().isF32())
    result.replaceAllUsesWith(op->getOperand(0));
}

bool widenResult(ComputeOp op, OpResult tensor) {
  OpOperand &yielded = op.getResultBlock().getTerminator()->getOpOperand(tensor.getResultNumber());
  Value wide = unrounded(yielded.get());
  if (!wide || !llvm::all_of(tensor.getUsers(), llvm::IsaPred<ReadOp>))
    return false;
  yielded.set(wide);
  tensor.setType(graph::TensorType::get(shapeOf(tensor), wide.getType()));
  llvm::for_each(tensor.getUsers(), roundAfter);
  return true;
}

bool widenOp(ComputeOp op) {
  bool hasChanged = false;
  for (Region &region : op->getRegions())
    for (Operation &scalar : llvm::make_early_inc_range(region.front()))
      if (gainsByWidening(&scalar)) {
        widenScalar(&scalar);
        hasChanged = true;
      }
  if (!isa<ScatterOp>(op))
    for (OpResult tensor : op->getResults())
      hasChanged |= widenResult(op, tensor);
  if (hasChanged)
    for (Region &region : op->getRegions())
      tidy(region.front());
  return hasChanged;
}

} // namespace

bool widenHalves(func::FuncOp function) {
  if (!function->hasAttr(kAllowsExcessPrecision))
    return false;
  bool hasChanged = false;
  for (Operation *op : graphOpsOf(function))
    if (auto compute = dyn_cast<ComputeOp>(op))
      hasChanged |= widenOp(compute);
  return hasChanged;
}

} // namespace tensmith::cpu
