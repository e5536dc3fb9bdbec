// Operators that emit IR, so that a function of the math library reads like its formula.
//
// A handle stands for a scalar or a vector. A C++ number beside a handle becomes a constant of the
// handle's type. Each operator rounds once, and only `fma` fuses.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <limits>
#include <span>

namespace tensmith::ieee {

namespace arith = mlir::arith;
namespace math = mlir::math;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct Handle {
  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;

  unsigned width() const;
  /// The type with this value's shape and another element.
  mlir::Type typeWith(mlir::Type element) const;

  template <typename Op, typename Result, typename... Args>
  Result emit(Args... args) const {
    return {{builder, Op::create(*builder, args...)}};
  }
};

struct Mask : Handle {};

struct Int : Handle {
  using Literal = int64_t;
  Int constant(int64_t number) const;
};

struct Real : Handle {
  using Literal = double;
  Real constant(double number) const;

  /// Picks the number that suits this value's type, f32 or f64.
  template <typename T>
  T choose(T f32, T f64) const {
    return width() == 32 ? f32 : f64;
  }
  int fractionBits() const { return choose(23, 52); }
  int exponentBias() const { return choose(127, 1023); }
};

/// A handle, or a number that takes its type from the operand beside it.
template <typename T>
struct Operand {
  Operand(T handle) : value(handle.value) {}
  Operand(typename T::Literal number) : number(number) {}
  mlir::Value like(T other) const { return value ? value : other.constant(number).value; }

  mlir::Value value;
  typename T::Literal number = 0;
};

Mask operator&(Mask a, Mask b);
Mask operator|(Mask a, Mask b);
Mask operator~(Mask a);
/// An i1 that is true if any lane is.
mlir::Value any(Mask mask);

Int operator+(Int a, Operand<Int> b);
Int operator-(Int a, Operand<Int> b);
Int operator*(Int a, Operand<Int> b);
Int operator&(Int a, Operand<Int> b);
Int operator|(Int a, Operand<Int> b);
Int operator^(Int a, Operand<Int> b);
Int operator<<(Int a, Operand<Int> b);
/// Shifts in zeros.
Int operator>>(Int a, Operand<Int> b);
Int shiftRightSigned(Int a, Operand<Int> b);
Mask operator==(Int a, Operand<Int> b);
Mask lessUnsigned(Int a, Operand<Int> b);
Int select(Mask condition, Int a, Operand<Int> b);

Real operator-(Real a);
Real operator+(Real a, Operand<Real> b);
Real operator-(Real a, Operand<Real> b);
Real operator*(Real a, Operand<Real> b);
Real operator/(Real a, Operand<Real> b);
Real operator-(double a, Real b);
Real operator/(double a, Real b);
/// Comparisons are false for NaN.
Mask operator<(Real a, Operand<Real> b);
Mask operator>(Real a, Operand<Real> b);
Mask operator>=(Real a, Operand<Real> b);
Mask operator==(Real a, Real b);
Mask operator==(Real a, double b);
Mask isNaN(Real x);
/// True for -0 too.
Mask hasSignBit(Real x);
Real select(Mask condition, Real a, Operand<Real> b);
Real select(Mask condition, double a, Real b);

Real fma(Real a, Operand<Real> b, Operand<Real> c);
/// `a / b`, where `b` is normal, the quotient finite and the sign of a zero of no account. A target
/// may then take a shorter way. It finds this attribute on the op.
Real tameQuotient(Real a, Real b);
inline constexpr llvm::StringLiteral kTameQuotient = "ieee.tame";
Real abs(Real x);
Real sqrt(Real x);
Real trunc(Real x);
Real copysign(Real magnitude, Real sign);
/// These keep a NaN in `x`, and are one instruction a bound on x86, which `arith.minimumf` is not.
Real atMost(Real x, Operand<Real> bound);
Real atLeast(Real x, Operand<Real> bound);
Real clamp(Real x, double low, double high);
/// Evaluates a polynomial whose coefficients start at the highest power.
Real horner(Real x, std::span<const double> coefficients);

/// Reinterpret and convert between types of one width, 32 or 64 bits; `bitsOf` takes any float.
Int bitsOf(Real x);
Real fromBits(Int bits);
Real toReal(Int n);

} // namespace tensmith::ieee
