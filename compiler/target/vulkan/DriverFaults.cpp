// Both faults are those of NVIDIA's driver 580.
#include "compiler/target/vulkan/DriverFaults.h"

#include "compiler/codegen/math/ExpandMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tensmith::vulkan {
namespace {

/// The division in `a - a / b * b`, if `op` is that.
Operation *divisionIn(Operation *op) {
  auto product =
      isa<arith::SubIOp>(op) ? op->getOperand(1).getDefiningOp<arith::MulIOp>() : nullptr;
  for (unsigned n = 0; product && n < 2; ++n) {
    Operation *division = product->getOperand(n).getDefiningOp();
    if (isa_and_present<arith::DivSIOp, arith::DivUIOp>(division) &&
        division->getOperand(0) == op->getOperand(0) &&
        division->getOperand(1) == product->getOperand(1 - n))
      return division;
  }
  return nullptr;
}

/// In 64 bits, `a % constant + c` is off by one. A clamp that changes no remainder keeps the two
/// apart.
Value fenceRemainder(ImplicitLocOpBuilder &ir, Operation *op) {
  Operation *division = isa<arith::RemUIOp>(op) ? op : divisionIn(op);
  if (!division || !op->getResult(0).getType().isInteger(64))
    return {};
  Value remainder = ir.clone(*op)->getResult(0);
  if (isa<arith::DivSIOp>(division))
    return arith::MaxSIOp::create(ir, remainder, arith::ConstantIntOp::create(ir, -INT64_MAX, 64));
  return arith::MinUIOp::create(ir, remainder, arith::ConstantIntOp::create(ir, -2, 64));
}

/// A conversion to f16 and back is dropped, whatever its decorations, and even through its bits. So
/// those are clamped, which only turns one NaN into another.
Value keepRounding(ImplicitLocOpBuilder &ir, Operation *op) {
  Value half = isa<arith::ExtFOp>(op) ? op->getOperand(0) : Value();
  if (!half || !half.getType().isF16() || !half.getDefiningOp<arith::TruncFOp>())
    return {};
  Value pair = vector::FromElementsOp::create(ir, VectorType::get(2, half.getType()),
                                              ValueRange{half, half});
  Value bits = spirv::BitcastOp::create(ir, ir.getI32Type(), pair);
  bits = arith::MinUIOp::create(ir, bits, arith::ConstantIntOp::create(ir, -2, 32));
  Value single = vector::ExtractOp::create(
      ir, spirv::GLUnpackHalf2x16Op::create(ir, VectorType::get(2, ir.getF32Type()), bits), 0);
  Type wide = op->getResult(0).getType();
  return wide.isF32() ? single : arith::ExtFOp::create(ir, wide, single).getResult();
}

} // namespace

void avoidDriverFaults(Operation *root, bool keepsHalf) {
  rewriteEach(root, fenceRemainder);
  if (keepsHalf)
    rewriteEach(root, keepRounding);
}

} // namespace tensmith::vulkan
