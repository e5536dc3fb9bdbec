#include "compiler/import/program/Number.h"

#include "compiler/builder/Elements.h"
#include "compiler/builder/SmallFloats.h"

#include <bit>
#include <cmath>

namespace tensmith::program {
namespace {

using enum ElementType;
using llvm::APFloat;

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
  if (a.isComplex() != b.isComplex())
    fail("cannot mix real and complex numbers");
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
    return {decodeSmallFloat(element.format->semantics(), stored.re)};
  return stored;
}

Number store(const Element &element, Number number, Indices position) {
  ElementType storage = element.storage();
  if (element.quantized)
    return {quantize(*element.quantized, number.re, storage, position)};
  if (element.format->isSmallFloat())
    return {encodeSmallFloat(element.format->semantics(), number.re)};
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
