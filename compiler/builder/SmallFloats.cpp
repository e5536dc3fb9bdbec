#include "compiler/builder/SmallFloats.h"

#include "llvm/ADT/APFloat.h"

#include <bit>
#include <cmath>

namespace tensmith {
namespace {

using enum ElementType;
using llvm::APFloat;

/// What a float of at most eight bits does with its bits.
struct SmallFloat {
  static int codeOf(const APFloat &value) { return value.bitcastToAPInt().getZExtValue(); }
  int mantissaBits() const { return APFloat::semanticsPrecision(semantics) - 1; }
  int signBit() const {
    return APFloat::semanticsHasSignedRepr(semantics)
               ? 1 << (APFloat::semanticsSizeInBits(semantics) - 1)
               : 0;
  }
  int largestCode() const { return codeOf(APFloat::getLargest(semantics)); }
  double smallestNormal() const {
    return APFloat::getSmallestNormalized(semantics).convertToDouble();
  }
  /// The distance between subnormal numbers.
  double step() const { return std::ldexp(smallestNormal(), -mantissaBits()); }
  bool hasZero() const { return APFloat::semanticsHasZero(semantics); }
  bool hasInfinity() const { return APFloat::semanticsHasInf(semantics); }
  bool hasNan() const { return APFloat::semanticsHasNaN(semantics); }
  int nanCode() const { return codeOf(APFloat::getQNaN(semantics)); }
  /// Some formats spell NaN where -0 would be.
  bool hasNegativeZero() const { return !hasNan() || nanCode() != signBit(); }
  /// What to add to a normal number's code to get the top bits of the same F64.
  int64_t codeOffset() const {
    return (std::bit_cast<int64_t>(smallestNormal()) >> (52 - mantissaBits())) -
           codeOf(APFloat::getSmallestNormalized(semantics));
  }

  const llvm::fltSemantics &semantics;
};

} // namespace

Scalar decodeSmallFloat(const llvm::fltSemantics &semantics, Scalar code) {
  SmallFloat format{semantics};
  code = convert(code, I64);
  Scalar magnitude = code & ~format.signBit();
  Scalar value = bitcast((magnitude + format.codeOffset()) << (52 - format.mantissaBits()), F64);
  value = convert(value, F32);
  if (format.hasZero())
    value = select(magnitude < (1 << format.mantissaBits()),
                   convert(convert(magnitude, I32), F32) * format.step(), value);
  value = select(magnitude > format.largestCode(), NAN, value);
  if (format.hasInfinity())
    value = select(magnitude == format.largestCode() + 1, HUGE_VAL, value);
  value = select(code != magnitude, -value, value);
  return format.hasNan() ? select(code == format.nanCode(), NAN, value) : value;
}

Scalar encodeSmallFloat(const llvm::fltSemantics &semantics, Scalar number) {
  SmallFloat format{semantics};
  Scalar x = convert(number, F64), magnitude = abs(x);
  Scalar bits = bitcast(minimum(magnitude, 0x1p1000), I64);
  int dropped = 52 - format.mantissaBits();
  // With no mantissa, the only significand is an odd 1, so that halves round up.
  Scalar isOdd = format.mantissaBits() > 0 ? (bits >> dropped) & 1 : constantLike(bits, 1);
  Scalar code = (bits + ((int64_t{1} << (dropped - 1)) - 1) + isOdd) >> dropped;
  code = maximum(code - format.codeOffset(), 0);
  if (format.hasZero())
    code = select(magnitude < format.smallestNormal(),
                  convert(convert(roundEven(magnitude / format.step()), I32), I64), code);
  code = minimum(code, format.largestCode() + format.hasNan());
  Scalar negative = bitcast(x, I64) < 0;
  if (!format.hasNegativeZero())
    negative = negative & (code != 0);
  code = select(negative, code | format.signBit(), code);
  Scalar invalid = format.hasZero() ? isNan(x) : ~(x > 0);
  return convert(select(invalid, format.hasNan() ? format.nanCode() : 0, code), U8);
}

} // namespace tensmith
