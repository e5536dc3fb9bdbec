#include "compiler/codegen/math/Expression.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tensmith::ieee {
namespace {

template <typename T>
T splat(T like, TypedAttr element) {
  if (auto vector = dyn_cast<VectorType>(like.value.getType()))
    element = DenseElementsAttr::get(vector, element);
  return like.template emit<arith::ConstantOp, T>(element);
}

template <typename Op, typename T>
T binary(T a, Operand<T> b) {
  return a.template emit<Op, T>(a.value, b.like(a));
}

Mask compare(arith::CmpFPredicate predicate, Real a, Operand<Real> b) {
  return a.emit<arith::CmpFOp, Mask>(predicate, a.value, b.like(a));
}

Mask compare(arith::CmpIPredicate predicate, Int a, Operand<Int> b) {
  return a.emit<arith::CmpIOp, Mask>(predicate, a.value, b.like(a));
}

Type floatTypeFor(Int n) {
  return n.typeWith(n.width() == 32 ? n.builder->getF32Type() : n.builder->getF64Type());
}

} // namespace

unsigned Handle::width() const { return getElementTypeOrSelf(value).getIntOrFloatBitWidth(); }

Type Handle::typeWith(Type element) const {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(element) : element;
}

Int Int::constant(int64_t number) const {
  APInt bits = APInt(64, number).sextOrTrunc(width());
  return splat(*this, builder->getIntegerAttr(getElementTypeOrSelf(value), bits));
}

Real Real::constant(double number) const {
  return splat(*this, builder->getFloatAttr(getElementTypeOrSelf(value), number));
}

Mask operator&(Mask a, Mask b) { return a.emit<arith::AndIOp, Mask>(a.value, b.value); }
Mask operator|(Mask a, Mask b) { return a.emit<arith::OrIOp, Mask>(a.value, b.value); }
Mask operator~(Mask a) { return Mask{Int{a} ^ 1}; }

Value any(Mask mask) {
  if (!isa<VectorType>(mask.value.getType()))
    return mask.value;
  return vector::ReductionOp::create(*mask.builder, vector::CombiningKind::OR, mask.value);
}

Int operator+(Int a, Operand<Int> b) { return binary<arith::AddIOp>(a, b); }
Int operator-(Int a, Operand<Int> b) { return binary<arith::SubIOp>(a, b); }
Int operator*(Int a, Operand<Int> b) { return binary<arith::MulIOp>(a, b); }
Int operator&(Int a, Operand<Int> b) { return binary<arith::AndIOp>(a, b); }
Int operator|(Int a, Operand<Int> b) { return binary<arith::OrIOp>(a, b); }
Int operator^(Int a, Operand<Int> b) { return binary<arith::XOrIOp>(a, b); }
Int operator<<(Int a, Operand<Int> b) { return binary<arith::ShLIOp>(a, b); }
Int operator>>(Int a, Operand<Int> b) { return binary<arith::ShRUIOp>(a, b); }
Int shiftRightSigned(Int a, Operand<Int> b) { return binary<arith::ShRSIOp>(a, b); }
Mask operator==(Int a, Operand<Int> b) { return compare(arith::CmpIPredicate::eq, a, b); }
Mask lessUnsigned(Int a, Operand<Int> b) { return compare(arith::CmpIPredicate::ult, a, b); }

Int select(Mask condition, Int a, Operand<Int> b) {
  return a.emit<arith::SelectOp, Int>(condition.value, a.value, b.like(a));
}

Real operator-(Real a) { return a.emit<arith::NegFOp, Real>(a.value); }
Real operator+(Real a, Operand<Real> b) { return binary<arith::AddFOp>(a, b); }
Real operator-(Real a, Operand<Real> b) { return binary<arith::SubFOp>(a, b); }
Real operator*(Real a, Operand<Real> b) { return binary<arith::MulFOp>(a, b); }
Real operator/(Real a, Operand<Real> b) { return binary<arith::DivFOp>(a, b); }
Real tameQuotient(Real a, Real b) {
  Real quotient = a / b;
  quotient.value.getDefiningOp()->setAttr(kTameQuotient, a.builder->getUnitAttr());
  return quotient;
}
Real operator-(double a, Real b) { return b.constant(a) - b; }
Real operator/(double a, Real b) { return b.constant(a) / b; }
Mask operator<(Real a, Operand<Real> b) { return compare(arith::CmpFPredicate::OLT, a, b); }
Mask operator>(Real a, Operand<Real> b) { return compare(arith::CmpFPredicate::OGT, a, b); }
Mask operator>=(Real a, Operand<Real> b) { return compare(arith::CmpFPredicate::OGE, a, b); }
Mask operator==(Real a, Real b) { return compare(arith::CmpFPredicate::OEQ, a, b); }
Mask operator==(Real a, double b) { return a == a.constant(b); }
Mask isNaN(Real x) { return compare(arith::CmpFPredicate::UNO, x, x); }
Mask hasSignBit(Real x) { return compare(arith::CmpIPredicate::slt, bitsOf(x), 0); }

Real select(Mask condition, Real a, Operand<Real> b) {
  return a.emit<arith::SelectOp, Real>(condition.value, a.value, b.like(a));
}

Real select(Mask condition, double a, Real b) { return select(condition, b.constant(a), b); }

Real fma(Real a, Operand<Real> b, Operand<Real> c) {
  return a.emit<math::FmaOp, Real>(a.value, b.like(a), c.like(a));
}

Real abs(Real x) { return x.emit<math::AbsFOp, Real>(x.value); }
Real sqrt(Real x) { return x.emit<math::SqrtOp, Real>(x.value); }
Real trunc(Real x) { return x.emit<math::TruncOp, Real>(x.value); }
Real copysign(Real magnitude, Real sign) { return binary<math::CopySignOp, Real>(magnitude, sign); }

Real atMost(Real x, Operand<Real> bound) {
  Real limit{{x.builder, bound.like(x)}};
  return select(limit < x, limit, x);
}

Real atLeast(Real x, Operand<Real> bound) {
  Real limit{{x.builder, bound.like(x)}};
  return select(limit > x, limit, x);
}

Real clamp(Real x, double low, double high) { return atMost(atLeast(x, low), high); }

Real horner(Real x, std::span<const double> coefficients) {
  Real sum = x.constant(coefficients.front());
  for (double coefficient : coefficients.subspan(1))
    sum = fma(sum, x, coefficient);
  return sum;
}

Int bitsOf(Real x) {
  return x.emit<arith::BitcastOp, Int>(x.typeWith(x.builder->getIntegerType(x.width())), x.value);
}

Real fromBits(Int bits) {
  return bits.emit<arith::BitcastOp, Real>(floatTypeFor(bits), bits.value);
}
Real toReal(Int n) { return n.emit<arith::SIToFPOp, Real>(floatTypeFor(n), n.value); }

} // namespace tensmith::ieee
