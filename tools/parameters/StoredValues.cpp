#include "tools/parameters/StoredValues.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Elements.h"
#include "tools/values/TensorText.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace tensmith::tools {
namespace {

constexpr StoredType kOpaqueTypes[] = {
    {"*8", StoredType::Packed, 1},    {"*16", StoredType::Packed, 2},
    {"*32", StoredType::Packed, 4},   {"*64", StoredType::Packed, 8},
    {"*128", StoredType::Packed, 16},
};

/// The 8-bit floats, by their names.
double decodeSmallFloat(std::string_view name, uint8_t bits) {
  if (name == "f8E8M0FNU")
    return bits == 0xFF ? NAN : std::ldexp(1, bits - 127);
  bool hasOneZero = name.ends_with("UZ"), isIeee = name == "f8E5M2";
  int fractionBits = name[5] - '0', bias = (1 << (6 - fractionBits)) - 1 + hasOneZero;
  int magnitude = bits & 0x7F, exponent = std::max(magnitude >> fractionBits, 1);
  double value =
      std::ldexp(magnitude - ((exponent - 1) << fractionBits), exponent - bias - fractionBits);
  if (hasOneZero ? bits == 0x80 : magnitude > (isIeee ? 0x7C : 0x7E))
    return NAN;
  if (isIeee && magnitude == 0x7C)
    value = INFINITY;
  return bits & 0x80 ? -value : value;
}

std::byte parseSmallFloat(std::string_view name, std::string_view text) {
  double wanted = 0;
  parseElement(ElementType::F64, text, reinterpret_cast<std::byte *>(&wanted));
  int best = 0;
  double bestDistance = INFINITY, largest = 0;
  for (int bits = 0; bits <= UINT8_MAX; ++bits) {
    double value = decodeSmallFloat(name, bits), distance = std::abs(value - wanted);
    if (std::isnan(wanted) ? std::isnan(value) && bits >= 0x7F
                           : value == wanted && std::signbit(value) == std::signbit(wanted))
      return std::byte(bits);
    if (std::isfinite(value))
      largest = std::max(largest, value);
    // Ties go to the even one, or up where there is no fraction.
    bool winsTie = name == "f8E8M0FNU" || (bits % 2 == 0 && (bits < 0x80 || std::signbit(wanted)));
    if (distance < bestDistance || (distance == bestDistance && winsTie))
      std::tie(best, bestDistance) = std::pair(bits, distance);
  }
  if (!(std::abs(wanted) <= largest) || (name == "f8E8M0FNU" && wanted <= 0))
    fail("{} is out of range for {}", quote(text), name);
  return std::byte(best);
}

std::vector<std::byte> parseHexBytes(const StoredType &type, std::string_view text) {
  std::vector<std::byte> bytes(type.blockBytes);
  bool isValid = text.size() == 2 * bytes.size();
  for (size_t i = 0; isValid && i < bytes.size(); ++i) {
    const char *digits = text.data() + 2 * i;
    uint8_t value = 0;
    isValid = std::from_chars(digits, digits + 2, value, 16).ptr == digits + 2;
    bytes[i] = std::byte{value};
  }
  if (!isValid)
    fail("an element of {} is {} hexadecimal digits, got {}", type.name, 2 * bytes.size(),
         quote(text));
  return bytes;
}

const StoredType &parseStoredType(std::string_view text) {
  std::string name = lowercase(text);
  if (name.starts_with("si"))
    name.erase(0, 1);
  if (name.starts_with('x'))
    name.front() = '*';
  for (std::span types : {runtime::storedTypes(), std::span<const StoredType>(kOpaqueTypes)})
    for (const StoredType &type : types)
      if (name == lowercase(type.name))
        return type;
  fail("{} is not an element type, such as f32, bf16, i8, ui32 or f8E4M3FN", quote(text));
}

} // namespace

uint64_t StoredShape::bytes() const {
  std::optional<uint64_t> bytes = runtime::bytesOf(*element, dims);
  if (!bytes)
    fail("the size of {} overflows{}", formatType(*this),
         element->blockElements > 1 ? ", or is no whole number of blocks" : "");
  return *bytes;
}

StoredShape parseStoredShape(std::string_view text) {
  StoredShape shape;
  std::string_view rest = trim(text);
  while (rest.find_first_of("0123456789?-") == 0) {
    size_t cross = rest.find_first_of("xX");
    std::string_view digits = trim(rest.substr(0, cross));
    std::optional<int64_t> size = parseSize(digits);
    if (cross == rest.npos)
      fail("{} must end in an element type, as in 2x3xf32", quote(trim(text)));
    if (!size)
      fail("{} in {} is not the size of a dimension", quote(digits), quote(trim(text)));
    shape.dims.push_back(*size);
    rest = trim(rest.substr(cross + 1));
  }
  shape.element = &parseStoredType(rest);
  return shape;
}

std::string formatType(const StoredShape &shape) {
  return fmt::format("{}{}{}", fmt::join(shape.dims, "x"), shape.dims.empty() ? "" : "x",
                     shape.element->name);
}

std::optional<ElementType> elementTypeOf(const StoredType &type) {
  const ElementTypeInfo *found =
      std::ranges::find(kElementTypes, type.name, &ElementTypeInfo::name);
  if (found == std::end(kElementTypes))
    return std::nullopt;
  return static_cast<ElementType>(found - kElementTypes);
}

bool isOpaque(const StoredType &type) { return type.name[0] == '*'; }

std::vector<std::byte> parseStoredElement(const StoredType &type, std::string_view text) {
  std::optional<ElementType> element = elementTypeOf(type);
  if (!element)
    return type.kind == StoredType::Float ? std::vector{parseSmallFloat(type.name, text)}
                                          : parseHexBytes(type, text);
  std::vector<std::byte> bytes(type.blockBytes);
  if (isSigned(*element) && !text.starts_with('-'))
    element = elementTypeOf(parseStoredType(fmt::format("u{}", type.name)));
  parseElement(*element, text, bytes.data());
  return bytes;
}

std::string formatStoredElement(const StoredType &type, const std::byte *element) {
  std::optional<ElementType> known = elementTypeOf(type);
  if (type.kind == StoredType::Float)
    return fmt::format("{:G}", known ? loadFloat(*known, element)
                                     : decodeSmallFloat(type.name, uint8_t(*element)));
  if (known)
    return formatElement(*known, element);
  const auto *bytes = reinterpret_cast<const uint8_t *>(element);
  return fmt::format("{:02X}", fmt::join(bytes, bytes + type.blockBytes, ""));
}

} // namespace tensmith::tools
