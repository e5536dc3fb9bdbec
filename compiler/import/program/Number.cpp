#include "compiler/import/program/Number.h"

#include "compiler/builder/Elements.h"

#include <bit>
#include <cmath>

namespace tensmith::program {
namespace {

using enum ElementType;
using llvm::APFloat;

/// What a float of at most eight bits does with its bits.
struct SmallFloat {
  explicit SmallFloat(const Format &format) : semantics(format.semantics()), bits(format.bits) {}

  static int codeOf(const APFloat &value) { return value.bitcastToAPInt().getZExtValue(); }
  int mantissaBits() const { return APFloat::semanticsPrecision(semantics) - 1; }
  int signBit() const { return APFloat::semanticsHasSignedRepr(semantics) ? 1 << (bits - 1) : 0; }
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
  int bits;
};

Scalar decode(const SmallFloat &format, Scalar stored) {
  Scalar code = convert(stored, I64), magnitude = code & ~format.signBit();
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

/// Past the largest number lies infinity; or else NaN; or else that number.
Scalar encode(const SmallFloat &format, Scalar number) {
  Scalar x = convert(number, F64), magnitude = abs(x);
  // With no mantissa, the only significand is an odd 1, so that halves round up.
  Scalar code = format.mantissaBits() > 0
                    ? bitcast(roundMantissa(magnitude, format.mantissaBits()), I64)
                    : bitcast(minimum(magnitude, 0x1p1000), I64) + (int64_t{1} << 51);
  code = maximum((code >> (52 - format.mantissaBits())) - format.codeOffset(), 0);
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

/// A scale or a zero point, as an F32 or an F64.
template <typename Parameter>
Scalar parameterAt(Builder &builder, ElementType type, const QuantizedType &quantized,
                   const std::vector<Parameter> &parameters, Indices position) {
  if (parameters.empty() || (quantized.axis && *quantized.axis >= position.size()))
    fail("the quantized axis does not fit the tensor");
  if (llvm::all_equal(parameters))
    return constantScalar(builder, type, parameters[0]);
  Index index = min(position[quantized.axis.value()], std::ssize(parameters) - 1);
  if (type == F64)
    return lookUp(builder, std::vector<double>(parameters.begin(), parameters.end()), index);
  return lookUp(builder, std::vector<float>(parameters.begin(), parameters.end()), index);
}

Scalar dequantize(const QuantizedType &quantized, Scalar stored, Indices position) {
  Builder &builder = stored.builder();
  ElementType type = widened(quantized.expressed);
  Scalar zeroPoint = parameterAt(builder, type, quantized, quantized.zeroPoints, position);
  Scalar scale = parameterAt(builder, type, quantized, quantized.scales, position);
  return convert((convert(stored, type) - zeroPoint) * scale, quantized.expressed);
}

Scalar quantize(const QuantizedType &quantized, Scalar x, ElementType storage, Indices position) {
  Builder &builder = x.builder();
  ElementType type = widened(quantized.expressed);
  Scalar zeroPoint = parameterAt(builder, type, quantized, quantized.zeroPoints, position);
  Scalar scale = parameterAt(builder, type, quantized, quantized.scales, position);
  Scalar exact = convert(x, type) / scale + zeroPoint;
  return convert(roundEven(clamp(exact, quantized.lowest, quantized.highest)), storage);
}

ElementType integerTypeLike(ElementType type, ElementType narrowest) {
  int step = std::countr_zero(storageBytes(type));
  return type == Bool ? Bool : static_cast<ElementType>(static_cast<int>(narrowest) + step);
}

} // namespace

Number operator+(Number a, Number b) { return {a.re + b.re, a.isComplex() ? a.im + b.im : a.im}; }
Number operator-(Number a, Number b) { return {a.re - b.re, a.isComplex() ? a.im - b.im : a.im}; }

Number operator*(Number a, Number b) {
  if (!a.isComplex())
    return {a.re * b.re};
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Scaled by the divisor's greater part, so that no square overflows.
Number operator/(Number a, Number b) {
  if (!a.isComplex())
    return {a.re / b.re};
  Scalar scale = maximum(abs(b.re), abs(b.im));
  auto scaled = [&](Scalar part) {
    return select(abs(part) == HUGE_VAL, sign(part), part / scale);
  };
  Number unit{scaled(b.re), scaled(b.im)};
  Number product = a * conjugate(unit);
  Scalar norm = unit.re * unit.re + unit.im * unit.im;
  return select(scale == 0, Number{a.re / b.re, a.im / b.re},
                Number{product.re / norm / scale, product.im / norm / scale});
}

Number conjugate(Number x) { return {x.re, x.isComplex() ? -x.im : x.im}; }

Number select(Scalar condition, Number a, Number b) {
  return {select(condition, a.re, b.re), a.isComplex() ? select(condition, a.im, b.im) : a.im};
}

Number convertParts(Number x, ElementType type) {
  return {convert(x.re, type), x.isComplex() ? convert(x.im, type) : x.im};
}

ElementType computeTypeOf(const Element &element) {
  return element.quantized                ? element.quantized->expressed
         : element.format->isSmallFloat() ? F32
                                          : element.storage();
}

Number load(const Element &element, Number stored, Indices position) {
  if (element.quantized)
    return {dequantize(*element.quantized, stored.re, position)};
  if (element.format->isSmallFloat())
    return {decode(SmallFloat(*element.format), stored.re)};
  return stored;
}

Number store(const Element &element, Number number, Indices position) {
  ElementType storage = element.storage();
  if (element.quantized)
    return {quantize(*element.quantized, number.re, storage, position)};
  if (element.format->isSmallFloat())
    return {encode(SmallFloat(*element.format), number.re)};
  if (element.format->isSmallInteger())
    return {wrapTo(element.format->bits, convert(number.re, storage))};
  if (!element.isComplex)
    return {convert(number.re, storage)};
  return convertParts({number.re, number.isComplex() ? number.im : constantLike(number.re, 0)},
                      storage);
}

Scalar wrapTo(int bits, Scalar integer) {
  int spare = 8 * storageBytes(integer.type()) - bits;
  return spare == 0 || integer.type() == Bool ? integer : (integer << spare) >> spare;
}

Scalar countOnes(Scalar bits) {
  constexpr uint64_t kAll = ~uint64_t{0};
  bits = bits - ((bits >> 1) & (kAll / 3));
  bits = (bits & (kAll / 5)) + ((bits >> 2) & (kAll / 5));
  bits = (bits + (bits >> 4)) & (kAll / 17);
  return (bits * (kAll / 255)) >> (8 * storageBytes(bits.type()) - 8);
}

ElementType unsignedTypeLike(ElementType type) { return integerTypeLike(type, U8); }
ElementType signedTypeLike(ElementType type) { return integerTypeLike(type, I8); }

Scalar totalOrderKey(Scalar x) {
  Scalar bits = bitcast(x, signedTypeLike(x.type()));
  return select(bits < 0, bits ^ highestScalar(x.builder(), bits.type()), bits);
}

int mantissaBitsOf(ElementType type) {
  return APFloat::semanticsPrecision(formatOf(type).semantics()) - 1;
}

Scalar roundMantissa(Scalar x, int mantissaBits) {
  int dropped = mantissaBitsOf(x.type()) - mantissaBits;
  if (dropped <= 0)
    return x;
  Scalar bits = bitcast(x, unsignedTypeLike(x.type()));
  int64_t unit = int64_t{1} << dropped;
  return bitcast((bits + (unit / 2 - 1) + ((bits >> dropped) & 1)) & -unit, x.type());
}

} // namespace tensmith::program
