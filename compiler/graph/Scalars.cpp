#include "compiler/graph/Scalars.h"

using namespace mlir;

namespace tensmith::graph {

Value copyValue(RegionWriter &writer, Value value, const Exprs &indices, const Exprs &guards) {
  Block &block = *value.getParentBlock();
  Values yielded(yieldedBy(block));
  block.getTerminator()->setOperands(value);
  Value copy = writer.copy(block, indices, guards).front();
  block.getTerminator()->setOperands(yielded);
  return copy;
}

Value resized(ImplicitLocOpBuilder &ir, Value integer, unsigned bits) {
  unsigned own = integer.getType().getIntOrFloatBitWidth();
  if (own == bits)
    return integer;
  return own < bits ? ir.createOrFold<arith::ExtSIOp>(ir.getIntegerType(bits), integer)
                    : ir.createOrFold<arith::TruncIOp>(ir.getIntegerType(bits), integer);
}

Value plus(ImplicitLocOpBuilder &ir, Value integer, int64_t constant) {
  APInt bits = APInt(64, constant).trunc(integer.getType().getIntOrFloatBitWidth());
  return ir.createOrFold<arith::AddIOp>(
      integer, arith::ConstantOp::create(ir, ir.getIntegerAttr(integer.getType(), bits)));
}

Value paddedWith(RegionWriter &writer, Value integer, const Exprs &guards, int64_t padding) {
  Value inside = writer.holds(guards);
  return writer.ir.createOrFold<arith::SelectOp>(
      inside, integer, plus(writer.ir, writer.zero(integer.getType()), padding));
}

std::optional<int64_t> integerConstantOf(Value value) {
  APInt number;
  return matchPattern(value, m_ConstantInt(&number)) ? std::optional(number.getSExtValue())
                                                     : std::nullopt;
}

std::optional<double> floatConstantOf(Value value) {
  FloatAttr number;
  return matchPattern(value, m_Constant(&number)) ? std::optional(number.getValueAsDouble())
                                                  : std::nullopt;
}

void rewriteYield(Region &region, function_ref<Value(ImplicitLocOpBuilder &, Value)> rewrite) {
  Operation *yield = region.front().getTerminator();
  ImplicitLocOpBuilder ir(yield->getLoc(), yield);
  yield->setOperand(0, rewrite(ir, yield->getOperand(0)));
  tidy(region.front());
}

} // namespace tensmith::graph
