#include "compiler/codegen/cpu/Dot.h"

#include "compiler/graph/Ranges.h"
#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

Type shapedLike(Value value, Type element) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(element) : element;
}

Type sourceOf(Value value) {
  Operation *widening = value.getDefiningOp();
  return isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(widening)
             ? widening->getOperand(0).getType()
             : value.getType();
}

} // namespace

Dot Dot::of(ContractOp op, const Machine &machine) {
  Value left = yieldedBy(op.getLhs()).front(), right = yieldedBy(op.getRhs()).front();
  Type narrow = sourceOf(left);
  if (left.getType().isInteger(32) && (narrow.isInteger(8) || narrow.isInteger(16))) {
    Dot dot = ofElement(narrow, machine);
    if (dot.isLeftUnsigned == isa<arith::ExtUIOp>(left.getDefiningOp()) &&
        rangeOf(right).within(Interval::ofSigned(int(narrow.getIntOrFloatBitWidth()))))
      return dot;
  }
  bool isHalf = narrow.isBF16() || (narrow.isF16() && machine.hasF16Dot);
  if (left.getType().isF32() && isHalf && sourceOf(right) == narrow)
    return ofElement(narrow, machine);
  return {left.getType()};
}

Dot Dot::ofElement(Type element, const Machine &machine) {
  if (bytesOf(element) >= 4)
    return {element};
  // Helium sums a whole vector of products into one general register.
  int64_t bytes = machine.isa == Isa::Helium && element.isInteger() ? machine.vectorBytes : 4;
  return {element, bytes / bytesOf(element),
          element.isInteger(8) && machine.multipliesUnsignedBytes()};
}

bool Dot::suits(const Machine &machine) const {
  return element.isBF16() ? machine.hasBF16Dot : !isOfBytes() || machine.prefersBytes();
}

Value Dot::narrowed(ImplicitLocOpBuilder &ir, Value wide) const {
  if (group == 1)
    return wide;
  if (!element.isInteger())
    return wide.getDefiningOp()->getOperand(0);
  return ir.createOrFold<arith::TruncIOp>(shapedLike(wide, element), wide);
}

Value Dot::widened(ImplicitLocOpBuilder &ir, Value narrow, bool isLeft) const {
  if (group == 1)
    return narrow;
  if (!element.isInteger())
    return arith::ExtFOp::create(ir, ir.getF32Type(), narrow);
  if (isLeft && isLeftUnsigned)
    return arith::ExtUIOp::create(ir, ir.getI32Type(), narrow);
  return arith::ExtSIOp::create(ir, ir.getI32Type(), narrow);
}

std::optional<int64_t> paddingOf(Value narrow) {
  auto select = narrow.getDefiningOp<arith::SelectOp>();
  if (!select)
    return std::nullopt;
  auto holds = select.getCondition().getDefiningOp<HoldsOp>();
  auto read = select.getTrueValue().getDefiningOp<ReadOp>();
  return holds && read && read.getDynamic().empty() && holds.getGuards() == read.getGuards()
             ? integerConstantOf(select.getFalseValue())
             : std::nullopt;
}

} // namespace tensmith::cpu
