#include "compiler/import/onnx/DataType.h"

#include "compiler/builder/SmallFloats.h"

#include "llvm/ADT/APFloat.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;
using llvm::APFloat;

/// By the number that the format gives each.
constexpr DataType kDataTypes[] = {
    {"undefined"},
    {"float", F32},
    {"uint8", U8},
    {"int8", I8},
    {"uint16", U16},
    {"int16", I16},
    {"int32", I32},
    {"int64", I64},
    {"string"},
    {"bool", Bool},
    {"float16", F16},
    {"double", F64},
    {"uint32", U32},
    {"uint64", U64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", BF16},
    {"float8e4m3fn", U8, 8, "f8E4M3FN", APFloat::Float8E4M3FN},
    {"float8e4m3fnuz", U8, 8, "f8E4M3FNUZ", APFloat::Float8E4M3FNUZ},
    {"float8e5m2", U8, 8, "f8E5M2", APFloat::Float8E5M2},
    {"float8e5m2fnuz", U8, 8, "f8E5M2FNUZ", APFloat::Float8E5M2FNUZ},
    {"uint4", U8, 4, "ui4"},
    {"int4", I8, 4, "i4"},
    {"float4e2m1", U8, 4, "f4E2M1FN", APFloat::Float4E2M1FN},
    {"float8e8m0", U8, 8, "f8E8M0FNU", APFloat::Float8E8M0FNU},
    {"uint2", U8, 2, "ui2"},
    {"int2", I8, 2, "i2"},
    {"float6e2m3", U8, 6, "f6E2M3FN", APFloat::Float6E2M3FN},
    {"float6e3m2", U8, 6, "f6E3M2FN", APFloat::Float6E3M2FN},
};

/// The code of float8e8m0 is the exponent plus 127, and 255 is NaN.
Scalar encodePowerOfTwo(Scalar number, const Narrowing &narrowing) {
  constexpr int64_t kUnit = int64_t{1} << 52, kLargest = 254, kNan = 255;
  int64_t carry = narrowing.rounding == Narrowing::Rounding::Up        ? kUnit - 1
                  : narrowing.rounding == Narrowing::Rounding::Nearest ? kUnit / 2
                                                                       : 0;
  Scalar x = abs(convert(number, F64));
  Scalar code = ((bitcast(x, I64) + carry) >> 52) - (1023 - 127),
         nearest = clamp(code, 0, kLargest);
  Scalar isInvalid = narrowing.saturates ? isNan(x) : isNan(x) | (code != nearest);
  return convert(select(isInvalid, kNan, nearest), U8);
}

} // namespace

const DataType &dataTypeOf(Builder &builder, int64_t number, std::string_view subject) {
  if (number < 0 || number >= std::ssize(kDataTypes))
    builder.fail(fmt::format("{} has the unknown element type {}", subject, number));
  const DataType &type = kDataTypes[number];
  if (!type.storage)
    builder.fail(fmt::format("{} has element type {}, which is not supported", subject, type.name));
  return type;
}

const DataType &dataTypeOf(ElementType type) {
  return *std::ranges::find(kDataTypes, type, &DataType::storage);
}

ElementType elementTypeOf(Builder &builder, int64_t number, std::string_view subject) {
  const DataType &type = dataTypeOf(builder, number, subject);
  if (type.isSmall())
    builder.fail(fmt::format("{} cannot be {} here", subject, type.name));
  return *type.storage;
}

Scalar decodeSmall(const DataType &type, Scalar stored) {
  return type.semantics ? decodeSmallFloat(type.semantics(), stored) : stored;
}

Scalar fromLowBits(const DataType &type, Scalar code) {
  int spare = 8 - type.bits;
  code = convert(code, *type.storage);
  return spare == 0 ? code : (code << spare) >> spare;
}

Scalar encodeSmall(const DataType &type, Scalar number, const Narrowing &narrowing) {
  if (!type.semantics && !isFloat(number.type()))
    return fromLowBits(type, number);
  if (!type.semantics) {
    Scalar whole = convert(widen(number), I32), stored = fromLowBits(type, whole);
    return select(convert(stored, I32) == whole, stored, 0);
  }
  if (!APFloat::semanticsHasZero(type.semantics()))
    return encodePowerOfTwo(number, narrowing);
  double largest = APFloat::getLargest(type.semantics()).convertToDouble();
  number = convert(number, F64);
  return encodeSmallFloat(type.semantics(),
                          narrowing.saturates ? clamp(number, -largest, largest) : number);
}

} // namespace tensmith::onnx
