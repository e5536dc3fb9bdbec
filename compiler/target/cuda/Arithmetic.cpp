#include "compiler/target/cuda/Arithmetic.h"

#include "compiler/codegen/gpu/Ptx.h"
#include "compiler/codegen/math/ExpandMath.h"
#include "compiler/codegen/math/Functions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;

namespace tensmith::cuda {
namespace {

using ieee::Real;

/// To about 22 bits.
Real approximate(const std::string &instruction, Real x) {
  gpu::Ptx ptx{instruction + ".approx.ftz.f32 $0, $1;", {x.value}, {x.value.getType()}, {}, true};
  return {{x.builder, gpu::emitPtx(*x.builder, ptx).front()}};
}

/// Whether an f32 is only multiplied and then rounded to 16 bits, which hides its last few.
bool endsNarrow(Value value, int depth = 4) {
  return value.getType().isF32() && depth > 0 &&
         llvm::all_of(value.getUsers(), [&](Operation *user) {
           return isa<arith::TruncFOp>(user) ||
                  (isa<arith::MulFOp>(user) && endsNarrow(user->getResult(0), depth - 1));
         });
}

/// `x`, if `value` is `1 + Function(x)`.
template <typename Function>
Value argumentOfOnePlus(Value value) {
  if (auto sum = value.getDefiningOp<arith::AddFOp>())
    for (unsigned side : {0, 1})
      if (auto call = sum->getOperand(side).getDefiningOp<Function>();
          call && matchPattern(sum->getOperand(1 - side), m_OneFloat()))
        return call.getOperand();
  return {};
}

std::optional<float> inverseOfConstant(Value value) {
  APFloat known(0.0f);
  if (matchPattern(value, m_ConstantFloat(&known)) && known.isNormal() &&
      std::abs(ilogb(known)) < 32)
    return 1 / known.convertToFloat();
  return std::nullopt;
}

/// The S-shaped factors of GELU and SiLU, which else take longer than the product before them.
Value shortenGate(ImplicitLocOpBuilder &ir, Operation *op) {
  if (!isa<arith::AddFOp, arith::DivFOp>(op) || !endsNarrow(op->getResult(0)))
    return {};
  if (Real x{{&ir, argumentOfOnePlus<math::TanhOp>(op->getResult(0))}}; x.value)
    return approximate("rcp", fma(approximate("ex2", x * (-2 * std::numbers::log2e)), 0.5, 0.5))
        .value;
  if (Real x{{&ir, argumentOfOnePlus<math::ErfOp>(op->getResult(0))}}; x.value) {
    if (auto quotient = x.value.getDefiningOp<arith::DivFOp>())
      if (std::optional<float> inverse = inverseOfConstant(quotient.getRhs()))
        x = Real{{&ir, quotient.getLhs()}} * *inverse;
    Real tail = approximate("ex2", evaluate(ieee::kErfcPower, abs(x)) * abs(x));
    return select(x < 0, tail, 2 - tail).value;
  }
  if (isa<arith::DivFOp>(op) && matchPattern(op->getOperand(0), m_OneFloat()))
    if (Real x{{&ir, argumentOfOnePlus<math::ExpOp>(op->getOperand(1))}}; x.value)
      return approximate("rcp", approximate("ex2", x * std::numbers::log2e) + 1).value;
  return {};
}

/// One instruction, where `expandMath` would round with integers.
Value narrowToBF16(ImplicitLocOpBuilder &ir, Operation *op) {
  if (!isa<arith::TruncFOp>(op) || !op->getOperand(0).getType().isF32() ||
      !op->getResult(0).getType().isBF16())
    return {};
  return LLVM::FPTruncOp::create(ir, op->getResult(0).getType(), op->getOperand(0));
}

/// The full division branches to a routine for extreme operands, which keeps an epilogue's chains
/// from interleaving. A reciprocal and one step of Newton's method do for the rest.
Value divideQuickly(ImplicitLocOpBuilder &ir, Operation *op) {
  if (!isa<arith::DivFOp>(op) || !op->getResult(0).getType().isF32())
    return {};
  Real x{{&ir, op->getOperand(0)}}, y{{&ir, op->getOperand(1)}}, inverse = y;
  std::optional<float> known = inverseOfConstant(y.value);
  if (known)
    inverse = y.constant(*known);
  else if (op->hasAttr(ieee::kTameQuotient))
    inverse = approximate("rcp", y);
  else
    return {};
  Real rough = x * inverse, error = fma(-rough, y, x), better = fma(error, inverse, rough);
  // Zeros keep their signs, and infinities make the step NaN.
  return known ? select((abs(error) > 0) & (abs(error) < ieee::kInfinity), better, rough).value
               : better.value;
}

} // namespace

void lowerArithmetic(ModuleOp module, const gpu::Machine &machine) {
  rewriteEach(module, shortenGate);
  if (machine.hasBF16Matrices)
    rewriteEach(module, narrowToBF16);
  expandMath(module);
  rewriteEach(module, divideQuickly);
}

} // namespace tensmith::cuda
