// Two roundings to nearest can differ from one. They cannot if the first, to f32, rounds "to odd":
// it truncates, and sets the last bit if anything was lost.
#include "compiler/codegen/math/Conversion.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tensmith::ieee {
namespace {

template <typename Op, typename Result>
Result castTo(Handle x, Type element) {
  return x.emit<Op, Result>(x.typeWith(element), x.value);
}

Real roundToOddF32(Real x) {
  Real nearest = castTo<arith::TruncFOp, Real>(x, x.builder->getF32Type());
  Real before = abs(x), after = abs(castTo<arith::ExtFOp, Real>(nearest, x.builder->getF64Type()));
  Int bits = bitsOf(nearest);
  Int truncated = select(after > before, bits - 1, bits);
  return fromBits(select(after == before, bits, truncated | 1));
}

Real toF32(Real x) {
  Type from = getElementTypeOrSelf(x.value);
  if (from.isF32())
    return x;
  if (from.isF64())
    return roundToOddF32(x);
  if (from.isBF16())
    return fromBits(castTo<arith::ExtUIOp, Int>(bitsOf(x), x.builder->getI32Type()) << 16);
  return castTo<arith::ExtFOp, Real>(x, x.builder->getF32Type());
}

Real f32ToBF16(Real x) {
  Int bits = bitsOf(x), upper = bits >> 16;
  Int rounded = (bits + 0x7fff + (upper & 1)) >> 16;
  // Rounding could turn a NaN into an infinity or a zero.
  Int result = select(isNaN(x), upper | 0x40, rounded);
  result = castTo<arith::TruncIOp, Int>(result, x.builder->getI16Type());
  return castTo<arith::BitcastOp, Real>(result, x.builder->getBF16Type());
}

} // namespace

Real convert(Real x, Type element) {
  if (getElementTypeOrSelf(x.value) == element)
    return x;
  x = toF32(x);
  if (element.isF32())
    return x;
  if (element.isBF16())
    return f32ToBF16(x);
  return element.isF64() ? castTo<arith::ExtFOp, Real>(x, element)
                         : castTo<arith::TruncFOp, Real>(x, element);
}

Real convert(Int n, bool isSigned, Type element) {
  auto nearestF32 = [&](Int value) {
    Type f32 = n.builder->getF32Type();
    return isSigned ? castTo<arith::SIToFPOp, Real>(value, f32)
                    : castTo<arith::UIToFPOp, Real>(value, f32);
  };
  // What f32 cannot hold exactly is infinite in f16 anyway.
  if (element.isBF16() && n.width() > 24) {
    // Rounds to odd at a bit that leaves between 10 and 24 significant ones.
    Real magnitude = abs(nearestF32(n));
    Int dropped = n.constant(0);
    for (unsigned bit = 24; bit < n.width(); bit += 14)
      dropped = select(magnitude < std::ldexp(1.0, bit), dropped, (int64_t{1} << (bit - 10)) - 1);
    n = (n | ((n & dropped) + dropped)) & (dropped ^ -1);
  }
  return convert(nearestF32(n), element);
}

} // namespace tensmith::ieee
