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

Value reinterpreted(KernelWriter &writer, Value vector, Type element) {
  int64_t bytes = widthOf(vector) * bytesOf(getElementTypeOrSelf(vector));
  return writer.ir.createOrFold<vector::BitCastOp>(
      VectorType::get(bytes / bytesOf(element), element), vector);
}

template <typename Op>
Value withConstant(KernelWriter &writer, Value x, int64_t constant) {
  return writer.binary<Op>(x, writer.constant(getElementTypeOrSelf(x), double(constant)));
}

Value callIntrinsic(KernelWriter &writer, const std::string &name, Type result,
                    ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(writer.ir, result,
                                       writer.ir.getStringAttr("llvm.x86." + name), operands)
      .getResult(0);
}

Value addPairs(KernelWriter &writer, Value a, Value b, Value sums) {
  int64_t bits = 8 * writer.machine.vectorBytes;
  if (writer.machine.hasQuadDot)
    return callIntrinsic(writer, fmt::format("avx512.vpdpwssd.{}", bits), sums.getType(),
                         {sums, a, b});
  const char *name = bits == 128   ? "sse2.pmadd.wd"
                     : bits == 256 ? "avx2.pmadd.wd"
                                   : "avx512.pmaddw.d.512";
  sums = writer.binary<arith::AddIOp>(sums, callIntrinsic(writer, name, sums.getType(), {a, b}));
  // LLVM would reorder the additions of several steps, and spill the tile.
  return writer.assembly("", "=v,0", sums.getType(), sums);
}

Value addQuads(KernelWriter &writer, Value a, Value b, Value sums) {
  if (writer.machine.hasQuadDot)
    return callIntrinsic(writer, fmt::format("avx512.vpdpbusd.{}", 8 * writer.machine.vectorBytes),
                         sums.getType(), {sums, a, b});
  // pmaddubsw would saturate, so the even and the odd bytes are widened apart.
  a = reinterpreted(writer, a, writer.ir.getI16Type());
  b = reinterpreted(writer, b, writer.ir.getI16Type());
  sums = addPairs(
      writer, withConstant<arith::AndIOp>(writer, a, 0xff),
      withConstant<arith::ShRSIOp>(writer, withConstant<arith::ShLIOp>(writer, b, 8), 8), sums);
  return addPairs(writer, withConstant<arith::ShRUIOp>(writer, a, 8),
                  withConstant<arith::ShRSIOp>(writer, b, 8), sums);
}

Value addBF16Pairs(KernelWriter &writer, Value a, Value b, Value sums) {
  a = reinterpreted(writer, a, writer.ir.getI32Type());
  b = reinterpreted(writer, b, writer.ir.getI32Type());
  // The intrinsic would bring the type into the kernel, which math/BF16Storage.h keeps out.
  if (writer.machine.hasBF16Dot)
    return writer.assembly("vdpbf16ps $3, $2, $0", "=v,0,v,v", sums.getType(), {sums, a, b});
  auto low = [&](Value x) {
    return reinterpreted(writer, withConstant<arith::ShLIOp>(writer, x, 16),
                         writer.ir.getF32Type());
  };
  auto high = [&](Value x) {
    return reinterpreted(writer, withConstant<arith::AndIOp>(writer, x, -0x10000),
                         writer.ir.getF32Type());
  };
  return writer.multiplyAdd(low(a), low(b), writer.multiplyAdd(high(a), high(b), sums));
}

} // namespace

Dot Dot::of(ContractOp op, const Machine &machine) {
  Value left = yieldedBy(op.getLhs()).front(), right = yieldedBy(op.getRhs()).front();
  auto sourceOf = [](Value value) {
    Operation *widening = value.getDefiningOp();
    return isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(widening)
               ? widening->getOperand(0).getType()
               : value.getType();
  };
  Type narrow = sourceOf(left);
  bool isUnsigned = left.getDefiningOp<arith::ExtUIOp>() != nullptr;
  if (machine.hasPairDot && left.getType().isInteger(32) && narrow.isInteger(isUnsigned ? 8 : 16) &&
      rangeOf(right).within(Interval::ofSigned(int(narrow.getIntOrFloatBitWidth()))))
    return {narrow, 4 / bytesOf(narrow)};
  if (left.getType().isF32() && narrow.isBF16() && sourceOf(right).isBF16() && machine.hasPairDot)
    return {narrow, 2};
  return {left.getType()};
}

Value Dot::narrowed(ImplicitLocOpBuilder &ir, Value wide) const {
  if (group == 1)
    return wide;
  if (element.isBF16())
    return wide.getDefiningOp()->getOperand(0);
  return ir.createOrFold<arith::TruncIOp>(shapedLike(wide, element), wide);
}

Value Dot::widened(ImplicitLocOpBuilder &ir, Value narrow, bool isLeft) const {
  if (group == 1)
    return narrow;
  if (element.isBF16())
    return arith::ExtFOp::create(ir, ir.getF32Type(), narrow);
  if (isLeft && group == 4)
    return arith::ExtUIOp::create(ir, ir.getI32Type(), narrow);
  return arith::ExtSIOp::create(ir, ir.getI32Type(), narrow);
}

int64_t Dot::spareRegisters(const Machine &machine) const {
  if (group == 1 || (element.isBF16() ? machine.hasBF16Dot : machine.hasQuadDot))
    return 0;
  // Both halves of each operand take a register.
  bool isSplit = group == 4 || element.isBF16();
  return (isSplit ? machine.vectorRegisters / 4 + 1 : 1) - !machine.hasFma;
}

Value Dot::multiplyAdd(KernelWriter &writer, Value a, Value b, Value sums) const {
  if (group == 1)
    return writer.multiplyAdd(a, b, sums);
  return (element.isBF16() ? addBF16Pairs : group == 2 ? addPairs : addQuads)(writer, a, b, sums);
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
