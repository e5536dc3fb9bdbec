#include "compiler/target/vulkan/NarrowTypes.h"

#include "compiler/codegen/math/Expression.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

using namespace mlir;

namespace tensmith::vulkan {
namespace {

using ieee::Int, ieee::Real;

constexpr int64_t kBiasDifference = (127 - 15) << 23;

Real halfBitsToFloat(Int half) {
  Int magnitude = half & 0x7fff, moved = magnitude << 13;
  Int bits = select(lessUnsigned(magnitude, 0x7c00), moved + kBiasDifference, moved | 0x7f800000);
  bits = select(lessUnsigned(magnitude, 0x400), bitsOf(toReal(magnitude) * 0x1p-24), bits);
  return fromBits(bits | (half & 0x8000) << 16);
}

/// Rounds to nearest even. Adding a half leaves a subnormal's bits at the end of the fraction.
Int floatToHalfBits(Real x) {
  Int magnitude = bitsOf(x) & 0x7fffffff;
  Int half = (magnitude + (0xfff - kBiasDifference) + (magnitude >> 13 & 1)) >> 13;
  half = select(lessUnsigned(magnitude, 0x38800000), bitsOf(abs(x) + 0.5) - 0x3f000000, half);
  half = select(lessUnsigned(magnitude, 0x477ff000), half, 0x7c00);
  return select(lessUnsigned(magnitude, 0x7f800001), half, 0x7e00) | (bitsOf(x) >> 16 & 0x8000);
}

void computeHalfInFloat(Operation *op) {
  if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::NegFOp,
           arith::CmpFOp>(op) ||
      !op->getOperand(0).getType().isF16())
    return;
  ImplicitLocOpBuilder ir(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(arith::ExtFOp::create(ir, ir.getF32Type(), operand.get()));
  if (isa<arith::CmpFOp>(op))
    return;
  Value result = op->getResult(0);
  result.setType(ir.getF32Type());
  ir.setInsertionPointAfter(op);
  auto rounded = arith::TruncFOp::create(ir, ir.getF16Type(), result);
  result.replaceAllUsesExcept(rounded, rounded);
}

class Widener {
public:
  Widener(MLIRContext *context, bool keepsHalf)
      : ir(UnknownLoc::get(context), context), i32(ir.getI32Type()), keepsHalf(keepsHalf) {}

  void run(Operation *root) {
    // The types are noted first, as an op's operands have changed by the time it is reached.
    std::vector<std::tuple<Operation *, Type, Type>> ops;
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<spirv::SPIRVDialect>(op->getDialect()))
        ops.emplace_back(op, op->getNumOperands() > 0 ? op->getOperand(0).getType() : i32,
                         op->getNumResults() > 0 ? op->getResult(0).getType() : i32);
    });
    for (auto [op, from, to] : ops) {
      for (Value result : op->getResults())
        retype(result);
      for (Region &region : op->getRegions())
        llvm::for_each(region.getArguments(), [&](Value argument) { retype(argument); });
      if (!isa<arith::ArithDialect>(op->getDialect()) || (!isNarrow(from) && !isNarrow(to)))
        continue;
      ir.setLoc(op->getLoc());
      ir.setInsertionPoint(op);
      if (Value replacement = replace(op, from, to)) {
        op->getResult(0).replaceAllUsesWith(replacement);
        op->erase();
      }
    }
  }

private:
  bool isNarrow(Type type) const {
    return type.isInteger(8) || type.isInteger(16) || (type.isF16() && !keepsHalf);
  }
  void retype(Value value) const {
    if (isNarrow(value.getType()))
      value.setType(i32);
  }

  Value cut(Value word, Type type) {
    return isNarrow(type) ? (Int{{&ir, word}} & ((1 << type.getIntOrFloatBitWidth()) - 1)).value
                          : word;
  }

  Value signExtended(Value word, Type type) {
    int64_t spare = 32 - int64_t(type.getIntOrFloatBitWidth());
    return isNarrow(type) ? shiftRightSigned(Int{{&ir, word}} << spare, spare).value : word;
  }

  /// Null if the op is right as it is.
  Value replace(Operation *op, Type from, Type to) {
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      auto real = dyn_cast<FloatAttr>(constant.getValue());
      APInt bits = real ? real.getValue().bitcastToAPInt()
                        : cast<IntegerAttr>(constant.getValue()).getValue();
      return arith::ConstantIntOp::create(ir, int64_t(bits.getZExtValue()), 32);
    }
    Value source = op->getOperand(0);
    if (isa<arith::ExtFOp>(op)) {
      Value single = halfBitsToFloat({{&ir, source}}).value;
      return to.isF32() ? single : arith::ExtFOp::create(ir, to, single).getResult();
    }
    if (isa<arith::TruncFOp>(op))
      return floatToHalfBits({{&ir, source}}).value;
    if (isa<arith::BitcastOp>(op))
      return isNarrow(from) == isNarrow(to) ? source : reinterpretHalf(source, isNarrow(to));
    if (isa<arith::SelectOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
      return {};

    auto test = dyn_cast<arith::CmpIOp>(op);
    bool isSigned = isa<arith::DivSIOp, arith::RemSIOp, arith::MinSIOp, arith::MaxSIOp,
                        arith::ShRSIOp, arith::ExtSIOp, arith::SIToFPOp>(op) ||
                    (test && stringifyCmpIPredicate(test.getPredicate()).starts_with("s"));
    for (OpOperand &operand : op->getOpOperands())
      operand.set(isSigned ? signExtended(operand.get(), from) : operand.get());
    bool isSame = isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op) &&
                  op->getOperand(0).getType() == op->getResult(0).getType();
    return cut(isSame ? op->getOperand(0) : ir.clone(*op)->getResult(0), to);
  }

  Value reinterpretHalf(Value value, bool toBits) {
    auto pair = VectorType::get(2, ir.getF16Type());
    if (!toBits)
      return vector::ExtractOp::create(ir, spirv::BitcastOp::create(ir, pair, value), 0);
    Value zero = arith::ConstantOp::create(ir, ir.getF16FloatAttr(0));
    return spirv::BitcastOp::create(
        ir, i32, vector::FromElementsOp::create(ir, pair, ValueRange{value, zero}));
  }

  ImplicitLocOpBuilder ir;
  Type i32;
  bool keepsHalf;
};

} // namespace

void widenNarrowTypes(Operation *root, bool keepsHalf) {
  std::vector<Operation *> ops;
  root->walk([&](Operation *op) { ops.push_back(op); });
  llvm::for_each(ops, computeHalfInFloat);
  Widener(root->getContext(), keepsHalf).run(root);
}

} // namespace tensmith::vulkan
