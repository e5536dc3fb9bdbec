#include "compiler/builder/Scalar.h"

#include "compiler/builder/BuilderState.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <fmt/format.h>

#include <cmath>

namespace tensmith {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using enum ElementType;

unsigned bitsOf(ElementType type) { return type == Bool ? 1 : 8 * storageBytes(type); }

mlir::Type irType(Builder &builder, ElementType type) {
  return irTypeOf(type, builder.state().ir.getContext());
}

template <typename Op, typename... Arguments>
Scalar emit(Builder &builder, ElementType type, Arguments... arguments) {
  mlir::ImplicitLocOpBuilder &ir = builder.state().ir;
  mlir::Value result = Op::create(ir, ir.getLoc(), arguments...);
  return {builder, result.getAsOpaquePointer(), type};
}

/// An op whose result has the type of its operands.
template <typename Op, typename... Rest>
Scalar sameTypeOp(Scalar first, Rest... rest) {
  return emit<Op>(first.builder(), first.type(), irValueOf(first), irValueOf(rest)...);
}

template <typename Op>
Scalar castOp(Scalar x, ElementType type) {
  return emit<Op>(x.builder(), type, irType(x.builder(), type), irValueOf(x));
}

void expect(bool holds, Scalar x, std::string_view kind) {
  if (!holds)
    x.builder().fail(fmt::format("expected {}, got {}", kind, nameOf(x.type())));
}

void expectSameType(Scalar a, Scalar b) {
  if (a.type() != b.type())
    a.builder().fail(fmt::format("operands must have one type, got {} and {}", nameOf(a.type()),
                                 nameOf(b.type())));
}

std::pair<Scalar, Scalar> unify(ScalarOrNumber a, ScalarOrNumber b) {
  Scalar like = std::get<Scalar>(std::holds_alternative<Scalar>(a.value) ? a.value : b.value);
  auto resolve = [&](ScalarOrNumber operand) {
    const Scalar *scalar = std::get_if<Scalar>(&operand.value);
    return scalar ? *scalar : constantLike(like, operand);
  };
  std::pair operands{resolve(a), resolve(b)};
  expectSameType(operands.first, operands.second);
  return operands;
}

template <typename Op, typename... Rest>
Scalar floatOp(Scalar first, Rest... rest) {
  expect(isFloat(first.type()), first, "a floating-point type");
  (expectSameType(first, rest), ...);
  return sameTypeOp<Op>(first, rest...);
}

template <typename Op>
Scalar bitOp(ScalarOrNumber lhs, ScalarOrNumber rhs) {
  auto [a, b] = unify(lhs, rhs);
  expect(!isFloat(a.type()), a, "an integer type");
  return sameTypeOp<Op>(a, b);
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp, typename BoolOp>
Scalar arithmetic(ScalarOrNumber lhs, ScalarOrNumber rhs) {
  auto [a, b] = unify(lhs, rhs);
  if (isFloat(a.type()))
    return sameTypeOp<FloatOp>(a, b);
  if (isSigned(a.type()))
    return sameTypeOp<SignedOp>(a, b);
  return isUnsigned(a.type()) ? sameTypeOp<UnsignedOp>(a, b) : sameTypeOp<BoolOp>(a, b);
}

using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

Scalar compare(ScalarOrNumber lhs, ScalarOrNumber rhs, FloatTest ifFloat, IntegerTest ifSigned,
               IntegerTest ifUnsigned) {
  auto [a, b] = unify(lhs, rhs);
  if (isFloat(a.type()))
    return emit<arith::CmpFOp>(a.builder(), Bool, ifFloat, irValueOf(a), irValueOf(b));
  return emit<arith::CmpIOp>(a.builder(), Bool, isSigned(a.type()) ? ifSigned : ifUnsigned,
                             irValueOf(a), irValueOf(b));
}

Scalar integerConstant(Builder &builder, ElementType type, const llvm::APInt &bits) {
  return emit<arith::ConstantOp>(builder, type,
                                 mlir::IntegerAttr::get(irType(builder, type), bits));
}

/// `b`, or 1 where the division would trap. The lowest integer over 1 is also what it wraps to
/// over -1.
Scalar safeDivisor(Scalar a, Scalar b) {
  Scalar traps = b == 0;
  if (isSigned(a.type()))
    traps = traps | ((a == lowestScalar(a.builder(), a.type())) & (b == -1));
  return select(traps, 1, b);
}

/// Returns the amount limited to the type's width, and whether it was within it.
std::pair<Scalar, Scalar> safeShiftAmount(Scalar amount) {
  unsigned highest = bitsOf(amount.type()) - 1;
  Scalar fits = compare(amount, highest, FloatTest::OLE, IntegerTest::ule, IntegerTest::ule);
  return {select(fits, amount, highest), fits};
}

Scalar floatToInteger(Scalar x, ElementType type) {
  x = widen(x);
  // Both bounds are exact in a float, unlike the type's highest value.
  double end = std::ldexp(1.0, static_cast<int>(bitsOf(type)) - isSigned(type));
  double begin = isSigned(type) ? -end : 0;
  Scalar inRange = select(x < end, maximum(x, begin), 0);
  Scalar truncated = isSigned(type) ? castOp<arith::FPToSIOp>(inRange, type)
                                    : castOp<arith::FPToUIOp>(inRange, type);
  return select(x >= end, highestScalar(x.builder(), type), truncated);
}

Scalar integerPow(Scalar base, Scalar exponent) {
  Scalar result = constantLike(base, 1), square = base;
  for (unsigned bit = 0; bit < bitsOf(base.type()); ++bit) {
    result = select((exponent & (uint64_t{1} << bit)) != 0, result * square, result);
    square = square * square;
  }
  return select((exponent < 0) & (abs(base) != 1), 0, result);
}

} // namespace

Scalar constantScalar(Builder &builder, ElementType type, ScalarOrNumber number) {
  if (const Scalar *scalar = std::get_if<Scalar>(&number.value))
    return convert(*scalar, type);
  const int64_t *integer = std::get_if<int64_t>(&number.value);
  double real = integer ? static_cast<double>(*integer) : std::get<double>(number.value);
  if (isFloat(type))
    return emit<arith::ConstantOp>(builder, type,
                                   mlir::FloatAttr::get(irType(builder, type), real));
  if (type == Bool)
    return integerConstant(builder, type, llvm::APInt(1, real != 0));
  if (integer)
    return integerConstant(builder, type, llvm::APInt(64, *integer).trunc(bitsOf(type)));
  llvm::APSInt saturated(bitsOf(type), isUnsigned(type));
  bool isExact = false;
  llvm::APFloat(real).convertToInteger(saturated, llvm::APFloat::rmTowardZero, &isExact);
  return integerConstant(builder, type, saturated);
}

Scalar lowestScalar(Builder &builder, ElementType type) {
  return constantScalar(builder, type, type == Bool ? 0 : -HUGE_VAL);
}

Scalar highestScalar(Builder &builder, ElementType type) {
  return constantScalar(builder, type, HUGE_VAL);
}

Scalar convert(Scalar x, ElementType type) {
  ElementType from = x.type();
  if (from == type)
    return x;
  if (type == Bool)
    return x != 0;
  if (isFloat(from) && isFloat(type)) {
    if (bitsOf(from) == bitsOf(type))
      x = widen(x);
    return bitsOf(x.type()) < bitsOf(type) ? castOp<arith::ExtFOp>(x, type)
                                           : castOp<arith::TruncFOp>(x, type);
  }
  if (isFloat(from))
    return floatToInteger(x, type);
  if (isFloat(type))
    return isSigned(from) ? castOp<arith::SIToFPOp>(x, type) : castOp<arith::UIToFPOp>(x, type);
  if (bitsOf(from) == bitsOf(type))
    return bitcast(x, type);
  if (bitsOf(from) > bitsOf(type))
    return castOp<arith::TruncIOp>(x, type);
  return isSigned(from) ? castOp<arith::ExtSIOp>(x, type) : castOp<arith::ExtUIOp>(x, type);
}

Scalar bitcast(Scalar x, ElementType type) {
  expect(bitsOf(x.type()) == bitsOf(type), x, fmt::format("a type as wide as {}", nameOf(type)));
  if (irValueOf(x).getType() == irType(x.builder(), type))
    return {x.builder(), x.opaque(), type};
  return castOp<arith::BitcastOp>(x, type);
}

Scalar operator+(ScalarOrNumber a, ScalarOrNumber b) {
  return arithmetic<arith::AddFOp, arith::AddIOp, arith::AddIOp, arith::OrIOp>(a, b);
}
Scalar operator-(ScalarOrNumber a, ScalarOrNumber b) {
  return arithmetic<arith::SubFOp, arith::SubIOp, arith::SubIOp, arith::XOrIOp>(a, b);
}
Scalar operator*(ScalarOrNumber a, ScalarOrNumber b) {
  return arithmetic<arith::MulFOp, arith::MulIOp, arith::MulIOp, arith::AndIOp>(a, b);
}
Scalar minimum(ScalarOrNumber a, ScalarOrNumber b) {
  return arithmetic<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp, arith::AndIOp>(a, b);
}
Scalar maximum(ScalarOrNumber a, ScalarOrNumber b) {
  return arithmetic<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp, arith::OrIOp>(a, b);
}

Scalar operator/(ScalarOrNumber lhs, ScalarOrNumber rhs) {
  auto [a, b] = unify(lhs, rhs);
  if (isFloat(a.type()))
    return sameTypeOp<arith::DivFOp>(a, b);
  Scalar divisor = safeDivisor(a, b);
  Scalar quotient = isSigned(a.type()) ? sameTypeOp<arith::DivSIOp>(a, divisor)
                                       : sameTypeOp<arith::DivUIOp>(a, divisor);
  return select(b == 0, -1, quotient);
}

Scalar operator%(ScalarOrNumber lhs, ScalarOrNumber rhs) {
  auto [a, b] = unify(lhs, rhs);
  if (isFloat(a.type()))
    return sameTypeOp<arith::RemFOp>(a, b);
  Scalar divisor = safeDivisor(a, b);
  Scalar remainder = isSigned(a.type()) ? sameTypeOp<arith::RemSIOp>(a, divisor)
                                        : sameTypeOp<arith::RemUIOp>(a, divisor);
  return select(b == 0, a, remainder);
}

Scalar floorMod(Scalar a, Scalar b) {
  Scalar remainder = a % b;
  Scalar result = select((remainder != 0) & ((remainder < 0) != (b < 0)), remainder + b, remainder);
  return isFloat(a.type()) ? copySign(result, b) : result;
}

Scalar operator-(Scalar x) { return isFloat(x.type()) ? sameTypeOp<arith::NegFOp>(x) : 0 - x; }

Scalar abs(Scalar x) {
  if (isFloat(x.type()))
    return sameTypeOp<math::AbsFOp>(x);
  return isSigned(x.type()) ? maximum(x, -x) : x;
}

Scalar sign(Scalar x) { return select(x > 0, 1, select(x < 0, -1, x)); }

Scalar pow(ScalarOrNumber base, ScalarOrNumber exponent) {
  auto [a, b] = unify(base, exponent);
  return isFloat(a.type()) ? sameTypeOp<math::PowFOp>(a, b) : integerPow(a, b);
}

Scalar operator==(ScalarOrNumber a, ScalarOrNumber b) {
  return compare(a, b, FloatTest::OEQ, IntegerTest::eq, IntegerTest::eq);
}
Scalar operator!=(ScalarOrNumber a, ScalarOrNumber b) {
  return compare(a, b, FloatTest::UNE, IntegerTest::ne, IntegerTest::ne);
}
Scalar operator<(ScalarOrNumber a, ScalarOrNumber b) {
  return compare(a, b, FloatTest::OLT, IntegerTest::slt, IntegerTest::ult);
}
Scalar operator<=(ScalarOrNumber a, ScalarOrNumber b) {
  return compare(a, b, FloatTest::OLE, IntegerTest::sle, IntegerTest::ule);
}

Scalar select(Scalar condition, ScalarOrNumber ifTrue, ScalarOrNumber ifFalse) {
  expect(condition.type() == Bool, condition, "a Boolean condition");
  auto [a, b] = unify(ifTrue, ifFalse);
  return emit<arith::SelectOp>(a.builder(), a.type(), irValueOf(condition), irValueOf(a),
                               irValueOf(b));
}

Scalar operator&(ScalarOrNumber a, ScalarOrNumber b) { return bitOp<arith::AndIOp>(a, b); }
Scalar operator|(ScalarOrNumber a, ScalarOrNumber b) { return bitOp<arith::OrIOp>(a, b); }
Scalar operator^(ScalarOrNumber a, ScalarOrNumber b) { return bitOp<arith::XOrIOp>(a, b); }
Scalar operator~(Scalar x) { return x ^ -1; }

Scalar operator<<(ScalarOrNumber lhs, ScalarOrNumber rhs) {
  auto [a, b] = unify(lhs, rhs);
  auto [amount, fits] = safeShiftAmount(b);
  return select(fits, bitOp<arith::ShLIOp>(a, amount), 0);
}

Scalar operator>>(ScalarOrNumber lhs, ScalarOrNumber rhs) {
  auto [a, b] = unify(lhs, rhs);
  auto [amount, fits] = safeShiftAmount(b);
  return isSigned(a.type()) ? bitOp<arith::ShRSIOp>(a, amount)
                            : select(fits, bitOp<arith::ShRUIOp>(a, amount), 0);
}

Scalar exp(Scalar x) { return floatOp<math::ExpOp>(x); }
Scalar expm1(Scalar x) { return floatOp<math::ExpM1Op>(x); }
Scalar log(Scalar x) { return floatOp<math::LogOp>(x); }
Scalar log1p(Scalar x) { return floatOp<math::Log1pOp>(x); }
Scalar sqrt(Scalar x) { return floatOp<math::SqrtOp>(x); }
Scalar rsqrt(Scalar x) { return floatOp<math::RsqrtOp>(x); }
Scalar cbrt(Scalar x) { return floatOp<math::CbrtOp>(x); }
Scalar erf(Scalar x) { return floatOp<math::ErfOp>(x); }
Scalar erfc(Scalar x) { return floatOp<math::ErfcOp>(x); }
Scalar sin(Scalar x) { return floatOp<math::SinOp>(x); }
Scalar cos(Scalar x) { return floatOp<math::CosOp>(x); }
Scalar tan(Scalar x) { return floatOp<math::TanOp>(x); }
Scalar asin(Scalar x) { return floatOp<math::AsinOp>(x); }
Scalar acos(Scalar x) { return floatOp<math::AcosOp>(x); }
Scalar atan(Scalar x) { return floatOp<math::AtanOp>(x); }
Scalar sinh(Scalar x) { return floatOp<math::SinhOp>(x); }
Scalar cosh(Scalar x) { return floatOp<math::CoshOp>(x); }
Scalar tanh(Scalar x) { return floatOp<math::TanhOp>(x); }
Scalar asinh(Scalar x) { return floatOp<math::AsinhOp>(x); }
Scalar acosh(Scalar x) { return floatOp<math::AcoshOp>(x); }
Scalar atanh(Scalar x) { return floatOp<math::AtanhOp>(x); }
Scalar floor(Scalar x) { return floatOp<math::FloorOp>(x); }
Scalar ceil(Scalar x) { return floatOp<math::CeilOp>(x); }
Scalar trunc(Scalar x) { return floatOp<math::TruncOp>(x); }
Scalar round(Scalar x) { return floatOp<math::RoundOp>(x); }
Scalar roundEven(Scalar x) { return floatOp<math::RoundEvenOp>(x); }
Scalar atan2(Scalar y, Scalar x) { return floatOp<math::Atan2Op>(y, x); }
Scalar copySign(Scalar magnitude, Scalar sign) {
  return floatOp<math::CopySignOp>(magnitude, sign);
}
Scalar fma(Scalar a, Scalar b, Scalar c) { return floatOp<math::FmaOp>(a, b, c); }

} // namespace tensmith
