// One element of any type, inside a callback of the Builder.
//
// The core has no complex, quantized or sub-byte types. A complex number is two scalars. The others
// are stored as integers: `load` gives a number to compute with, and `store` turns it back.
#pragma once

#include "compiler/builder/Builder.h"
#include "compiler/import/program/Program.h"

namespace tensmith::program {

struct Number {
  Scalar re;
  /// Absent from a real number.
  Scalar im = {};

  static Number of(const Scalars &parts) {
    return {parts[0], parts.size() > 1 ? parts[1] : Scalar()};
  }
  bool isComplex() const { return im.opaque() != nullptr; }
  Scalars parts() const { return isComplex() ? Scalars{re, im} : Scalars{re}; }
};
using Numbers = std::vector<Number>;

// Real or complex, but both of one kind.

Number operator+(Number a, Number b);
Number operator-(Number a, Number b);
Number operator*(Number a, Number b);
Number operator/(Number a, Number b);
Number conjugate(Number x);
Number select(Scalar condition, Number a, Number b);
Number convertParts(Number x, ElementType type);

/// The type of each part of a loaded number.
ElementType computeTypeOf(const Element &element);
/// `position` is needed only by a type that is quantized along an axis.
Number load(const Element &element, Number stored, Indices position = {});
/// Converts a number of any type. A real type drops an imaginary part.
Number store(const Element &element, Number number, Indices position = {});

/// Extends the low `bits` bits of an integer by its type's rule.
Scalar wrapTo(int bits, Scalar integer);
/// Of an unsigned integer.
Scalar countOnes(Scalar bits);
ElementType unsignedTypeLike(ElementType type);
ElementType signedTypeLike(ElementType type);
/// An integer that orders floats as IEEE 754's totalOrder does.
Scalar totalOrderKey(Scalar x);
/// Rounds a float to fewer bits of mantissa, with halves to even. NaN may become anything.
Scalar roundMantissa(Scalar x, int mantissaBits);
int mantissaBitsOf(ElementType type);

} // namespace tensmith::program
