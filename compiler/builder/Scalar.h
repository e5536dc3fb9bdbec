// Arithmetic on single elements, inside the callbacks that define a tensor.
//
// Both operands of a binary operation have one type, or the Builder fails. Signedness comes from
// that type. Every operation is defined for every input: integers wrap, and nothing traps.
#pragma once

#include "format/ElementType.h"

#include <concepts>
#include <variant>

namespace tensmith {

class Builder;

/// A handle to one element. It is valid only inside the callback that made it.
class Scalar {
public:
  Scalar() = default;
  Scalar(Builder &builder, const void *value, ElementType type)
      : owner(&builder), handle(value), elementType(type) {}

  ElementType type() const { return elementType; }
  Builder &builder() const { return *owner; }
  const void *opaque() const { return handle; }

private:
  Builder *owner = nullptr;
  const void *handle = nullptr;
  ElementType elementType = ElementType::F32;
};

/// Lets one operand be a plain number, as in `1 - x`. It takes the type of the other.
struct ScalarOrNumber {
  ScalarOrNumber(Scalar scalar) : value(scalar) {}
  ScalarOrNumber(double number) : value(number) {}
  ScalarOrNumber(std::integral auto number) : value(static_cast<int64_t>(number)) {}

  std::variant<Scalar, double, int64_t> value;
};

// Constants and conversions.

/// Converts a number as `convert` would.
Scalar constantScalar(Builder &builder, ElementType type, ScalarOrNumber number);
inline Scalar constantLike(Scalar like, ScalarOrNumber number) {
  return constantScalar(like.builder(), like.type(), number);
}
/// The ends of a type's range: infinities, for a float.
Scalar lowestScalar(Builder &builder, ElementType type);
Scalar highestScalar(Builder &builder, ElementType type);

/// Integers wrap. Floats round to the nearest float; to an integer they truncate and saturate, and
/// NaN gives zero. Everything but zero is true.
Scalar convert(Scalar x, ElementType type);
/// The same bits, as another type of the same width.
Scalar bitcast(Scalar x, ElementType type);

/// The type in which to do several steps of arithmetic on `type`: F32 for the 16-bit floats.
constexpr ElementType widened(ElementType type) {
  return type == ElementType::F16 || type == ElementType::BF16 ? ElementType::F32 : type;
}
inline Scalar widen(Scalar x) { return convert(x, widened(x.type())); }

// Arithmetic. On Bool, `+` and `maximum` are or; `*` and `minimum` are and.

Scalar operator+(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator-(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator*(ScalarOrNumber a, ScalarOrNumber b);
/// Integers round toward zero, and `x / 0` has every bit set.
Scalar operator/(ScalarOrNumber a, ScalarOrNumber b);
/// Has the sign of `a`. For integers, `x % 0` is `x`.
Scalar operator%(ScalarOrNumber a, ScalarOrNumber b);
/// The remainder of a division that rounds down, which has the sign of `b`.
Scalar floorMod(Scalar a, Scalar b);
Scalar operator-(Scalar x);
Scalar abs(Scalar x);
/// -1, 0 or 1; NaN for NaN.
Scalar sign(Scalar x);
/// NaN if either operand is.
Scalar minimum(ScalarOrNumber a, ScalarOrNumber b);
Scalar maximum(ScalarOrNumber a, ScalarOrNumber b);
/// `high` wins where the bounds cross.
inline Scalar clamp(Scalar x, ScalarOrNumber low, ScalarOrNumber high) {
  return minimum(maximum(x, low), high);
}
/// For integers, a negative exponent gives the reciprocal rounded toward zero.
Scalar pow(ScalarOrNumber base, ScalarOrNumber exponent);

// Comparisons give a Bool. Only `!=` holds for NaN.

Scalar operator==(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator!=(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator<(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator<=(ScalarOrNumber a, ScalarOrNumber b);
inline Scalar operator>(ScalarOrNumber a, ScalarOrNumber b) { return b < a; }
inline Scalar operator>=(ScalarOrNumber a, ScalarOrNumber b) { return b <= a; }
inline Scalar isNan(Scalar x) { return x != x; }
Scalar select(Scalar condition, ScalarOrNumber ifTrue, ScalarOrNumber ifFalse);

// Bits, of integers and Bool. A shift by a negative amount, or by the width or more, shifts every
// bit out. `>>` copies the sign of a signed type.

Scalar operator&(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator|(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator^(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator~(Scalar x);
Scalar operator<<(ScalarOrNumber a, ScalarOrNumber b);
Scalar operator>>(ScalarOrNumber a, ScalarOrNumber b);

// Functions of floats, as in <cmath>.

Scalar exp(Scalar x);
Scalar expm1(Scalar x);
Scalar log(Scalar x);
Scalar log1p(Scalar x);
Scalar sqrt(Scalar x);
Scalar rsqrt(Scalar x);
Scalar cbrt(Scalar x);
Scalar erf(Scalar x);
Scalar erfc(Scalar x);
Scalar sin(Scalar x);
Scalar cos(Scalar x);
Scalar tan(Scalar x);
Scalar asin(Scalar x);
Scalar acos(Scalar x);
Scalar atan(Scalar x);
Scalar sinh(Scalar x);
Scalar cosh(Scalar x);
Scalar tanh(Scalar x);
Scalar asinh(Scalar x);
Scalar acosh(Scalar x);
Scalar atanh(Scalar x);
Scalar floor(Scalar x);
Scalar ceil(Scalar x);
Scalar trunc(Scalar x);
Scalar round(Scalar x);
Scalar roundEven(Scalar x);
Scalar atan2(Scalar y, Scalar x);
Scalar copySign(Scalar magnitude, Scalar sign);
Scalar fma(Scalar a, Scalar b, Scalar c);

} // namespace tensmith
