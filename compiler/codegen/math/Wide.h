// Numbers of twice the precision, held as the sum of two floats. Some GPUs have no f64, so an f32
// function cannot borrow precision from it.
//
// Nothing here survives an infinity or an overflow: callers clamp first, or select afterwards.
#pragma once

#include "compiler/codegen/math/Expression.h"

namespace tensmith::ieee {

struct Wide {
  Real high, low;

  Real rounded() const { return high + low; }
};

/// A real number, as the nearest double and what that leaves.
struct WideConstant {
  double high, low;

  /// The same, for the type of `like`.
  Wide like(Real like) const {
    double head = like.choose<double>(static_cast<float>(high), high);
    return {like.constant(head), like.constant(high - head + low)};
  }
};

inline constexpr WideConstant kLn2{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
inline constexpr WideConstant kLog2E{0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
inline constexpr WideConstant kHalfPi{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};
inline constexpr WideConstant kThird{0x1.5555555555555p-2, 0x1.5555555555555p-56};

inline Wide widen(Real x) { return {x, x.constant(0)}; }

/// a + b exactly, provided that `a` is zero or has an exponent no less than that of `b`.
inline Wide orderedSum(Real a, Real b) {
  Real sum = a + b;
  return {sum, (a - sum) + b};
}

inline Wide exactSum(Real a, Real b) {
  Real sum = a + b;
  Real fromB = sum - a;
  Real errorOfA = a - (sum - fromB);
  return {sum, errorOfA + (b - fromB)};
}

inline Wide exactProduct(Real a, Real b) {
  Real product = a * b;
  return {product, fma(a, b, -product)};
}

inline Wide operator-(Wide a) { return {-a.high, -a.low}; }

inline Wide operator+(Wide a, Real b) {
  Wide sum = exactSum(a.high, b);
  return orderedSum(sum.high, sum.low + a.low);
}

inline Wide operator+(Wide a, Wide b) {
  Wide sum = exactSum(a.high, b.high);
  return orderedSum(sum.high, sum.low + (a.low + b.low));
}

inline Wide operator*(Wide a, Real b) {
  Wide product = exactProduct(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

inline Wide operator*(Wide a, Wide b) {
  Wide product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

inline Wide operator/(Wide a, Wide b) {
  Real quotient = a.high / b.high;
  Real negated = -quotient;
  Real remainder = fma(negated, b.high, a.high) + a.low;
  return {quotient, fma(negated, b.low, remainder) / b.high};
}

inline Wide sqrt(Wide a) {
  Real root = sqrt(a.high);
  Real remainder = fma(-root, root, a.high) + a.low;
  return {root, remainder / atLeast(root + root, 0x1p-100)};
}

inline Wide select(Mask condition, Wide a, Wide b) {
  return {select(condition, a.high, b.high), select(condition, a.low, b.low)};
}

} // namespace tensmith::ieee
