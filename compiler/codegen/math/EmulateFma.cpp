#include "compiler/codegen/math/EmulateFma.h"

#include "compiler/codegen/math/Conversion.h"
#include "compiler/codegen/math/Wide.h"

using namespace mlir;

namespace tensmith::ieee {
namespace {

/// In f64, a product of f32 is exact.
Real fmaOfF32(Real a, Real b, Real c) {
  Type f64 = a.builder->getF64Type();
  Real x = convert(a, f64), y = convert(b, f64), z = convert(c, f64);
  Real sum = x * y + z;
  return sum.emit<arith::TruncFOp, Real>(a.value.getType(), sum.value);
}

/// Two halves of 26 bits, whose products are exact.
Wide split(Real x) {
  constexpr int64_t kLastKept = 1 << 27;
  Real high = fromBits((bitsOf(x) + kLastKept / 2) & -kLastKept);
  return {high, x - high};
}

/// Adds back what the product lost, by Dekker's method, and what the sum lost.
Real fmaOfF64(Real a, Real b, Real c) {
  Wide x = split(a), y = split(b);
  Real product = a * b, lost = x.high * y.high - product;
  lost = lost + x.high * y.low;
  lost = lost + x.low * y.high;
  lost = lost + x.low * y.low;
  Wide sum = exactSum(product, c);
  lost = lost + sum.low;
  // An infinity makes the correction NaN, and adding a zero could change the sign of one.
  return select(abs(lost) > 0, sum.high + lost, sum.high);
}

} // namespace
} // namespace tensmith::ieee

void tensmith::emulateFma(Operation *root) {
  root->walk([](math::FmaOp op) {
    // Such a one is only a sum of products, which need not be fused.
    if (op.getFastmath() != arith::FastMathFlags::none)
      return;
    ImplicitLocOpBuilder ir(op.getLoc(), op);
    ieee::Real a{{&ir, op.getA()}}, b{{&ir, op.getB()}}, c{{&ir, op.getC()}};
    op.replaceAllUsesWith((a.width() == 32 ? ieee::fmaOfF32 : ieee::fmaOfF64)(a, b, c).value);
    op.erase();
  });
}
