#include "tools/values/Elements.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>

namespace tensmith::tools {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T load(const std::byte *element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <typename T>
void store(T value, std::byte *element) {
  std::memcpy(element, &value, sizeof value);
}

/// A 16-bit IEEE 754 format. C++20 has none of its own.
struct HalfFormat {
  int fractionBits;
  int bias;

  static constexpr uint16_t kSign = 0x8000;
  int infinity() const { return (2 * bias + 1) << fractionBits; }

  double decode(uint16_t bits) const {
    int magnitude = bits & ~kSign;
    double value = magnitude == infinity() ? INFINITY : NAN;
    if (magnitude < infinity()) {
      int exponent = std::max(magnitude >> fractionBits, 1);
      int significand = magnitude - ((exponent - 1) << fractionBits);
      value = std::ldexp(significand, exponent - bias - fractionBits);
    }
    return bits & kSign ? -value : value;
  }

  uint16_t encode(double value) const {
    int magnitude = infinity();
    if (std::isnan(value)) {
      magnitude |= 1 << (fractionBits - 1);
    } else if (std::isfinite(value)) {
      int exponent = std::max(std::ilogb(value), 1 - bias);
      auto significand = std::lrint(std::ldexp(std::abs(value), fractionBits - exponent));
      // The significand's leading one, and any carry from rounding, add to the exponent field.
      magnitude = std::min(((exponent + bias - 1) << fractionBits) + int(significand), infinity());
    }
    return magnitude | (std::signbit(value) ? kSign : 0);
  }
};

HalfFormat halfFormatOf(ElementType type) {
  return type == ElementType::F16 ? HalfFormat{10, 15} : HalfFormat{7, 127};
}

/// Holds every i64 and every ui64.
struct Integer {
  bool negative;
  uint64_t magnitude;
};

Integer loadInteger(ElementType type, const std::byte *element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, storageBytes(type));
  int unusedBits = 64 - 8 * int(storageBytes(type));
  int64_t extended = int64_t(bits << unusedBits) >> unusedBits;
  if (isSigned(type) && extended < 0)
    return {true, -uint64_t(extended)};
  return {false, bits};
}

/// Returns false if `type` cannot hold `value`.
bool storeInteger(ElementType type, Integer value, std::byte *element) {
  uint64_t highest =
      type == ElementType::Bool ? 1 : UINT64_MAX >> (64 - 8 * storageBytes(type) + isSigned(type));
  uint64_t lowestMagnitude = isSigned(type) ? highest + 1 : 0;
  uint64_t bits = value.negative ? -value.magnitude : value.magnitude;
  std::memcpy(element, &bits, storageBytes(type));
  return value.magnitude <= (value.negative ? lowestMagnitude : highest);
}

/// Returns false if the number is out of range.
bool parseFloat(ElementType type, const std::string &text, std::byte *element) {
  char *end = nullptr;
  errno = 0;
  // Going through double would round an f32 twice.
  double value =
      type == ElementType::F32 ? std::strtof(text.c_str(), &end) : std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0')
    fail("{} is not a number", quote(text));
  bool spellsInfinity = std::isinf(value) && errno != ERANGE;
  storeFloat(type, value, element);
  return spellsInfinity || !std::isinf(loadFloat(type, element));
}

/// Returns false if the number is out of range.
bool parseInteger(ElementType type, const std::string &text, std::byte *element) {
  if (std::string word = lowercase(text);
      type == ElementType::Bool && (word == "true" || word == "false"))
    return storeInteger(type, {false, word == "true"}, element);

  char *end = nullptr;
  errno = 0;
  uint64_t bits = std::strtoull(text.c_str(), &end, 0);
  if (text.empty() || *end != '\0')
    fail("{} is not an integer{}", quote(text),
         *end == '8' || *end == '9' ? " (a leading 0 means octal)" : "");
  // strtoull passes over more kinds of space than the callers do.
  bool negative = text.find('-') != text.npos;
  return errno != ERANGE && storeInteger(type, {negative, negative ? -bits : bits}, element);
}

} // namespace

double loadFloat(ElementType type, const std::byte *element) {
  if (type == ElementType::F64)
    return load<double>(element);
  if (type == ElementType::F32)
    return load<float>(element);
  return halfFormatOf(type).decode(load<uint16_t>(element));
}

void storeFloat(ElementType type, double value, std::byte *element) {
  if (type == ElementType::F64)
    store(value, element);
  else if (type == ElementType::F32)
    store(static_cast<float>(value), element);
  else
    store(halfFormatOf(type).encode(value), element);
}

void parseElement(ElementType type, std::string_view text, std::byte *element) {
  auto parse = isFloat(type) ? parseFloat : parseInteger;
  if (!parse(type, std::string(text), element))
    fail("{} is out of range for {}", quote(text), nameOf(type));
}

std::string formatElement(ElementType type, const std::byte *element) {
  if (type == ElementType::Bool)
    return fmt::format("{:02X}", load<uint8_t>(element));
  if (type == ElementType::F64)
    return fmt::to_string(load<double>(element));
  if (type == ElementType::F32)
    return fmt::to_string(load<float>(element));
  if (isFloat(type))
    return fmt::format("{:.5g}", loadFloat(type, element));
  Integer value = loadInteger(type, element);
  return fmt::format("{}{}", value.negative ? "-" : "", value.magnitude);
}

HostTensor filledWith(TensorType type, std::span<const std::byte> pattern) {
  HostTensor tensor(std::move(type));
  std::span<std::byte> bytes = tensor.bytes();
  size_t filled = std::min(pattern.size(), bytes.size());
  std::ranges::copy(pattern.first(filled), bytes.begin());
  for (; filled > 0 && filled < bytes.size(); filled *= 2)
    std::memcpy(&bytes[filled], bytes.data(), std::min(filled, bytes.size() - filled));
  return tensor;
}

HostTensor convertIntegers(const HostTensor &tensor, ElementType type) {
  ElementType from = tensor.elementType();
  // A short value can stand for gigabytes of one number, which is converted once.
  bool isSplat =
      tensor.elementCount() > 1 && std::memcmp(tensor.element(0), tensor.element(1),
                                               tensor.bytes().size() - storageBytes(from)) == 0;
  HostTensor result({type, isSplat ? std::vector<int64_t>() : tensor.shape()});
  for (size_t i = 0; i < result.elementCount(); ++i)
    if (!storeInteger(type, loadInteger(from, tensor.element(i)), result.element(i)))
      fail("cannot convert {} to {}: element {} is {}", nameOf(from), nameOf(type),
           formatPosition(tensor, i), formatElement(from, tensor.element(i)));
  if (isSplat)
    return filledWith({type, tensor.shape()}, result.bytes());
  return result;
}

} // namespace tensmith::tools
