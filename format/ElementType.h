// The types that a tensor's elements can have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace tensmith {

/// Modules and the C API store these numbers, so the list only grows.
enum class ElementType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64
};

enum class ElementKind : uint8_t { Bool, Signed, Unsigned, Float };

struct ElementTypeInfo {
  std::string_view name;
  ElementKind kind;
  uint8_t storageBytes;
};

inline constexpr ElementTypeInfo kElementTypes[] = {
    {"i1", ElementKind::Bool, 1},       {"i8", ElementKind::Signed, 1},
    {"i16", ElementKind::Signed, 2},    {"i32", ElementKind::Signed, 4},
    {"i64", ElementKind::Signed, 8},    {"ui8", ElementKind::Unsigned, 1},
    {"ui16", ElementKind::Unsigned, 2}, {"ui32", ElementKind::Unsigned, 4},
    {"ui64", ElementKind::Unsigned, 8}, {"f16", ElementKind::Float, 2},
    {"bf16", ElementKind::Float, 2},    {"f32", ElementKind::Float, 4},
    {"f64", ElementKind::Float, 8},
};
inline constexpr size_t kElementTypeCount = std::size(kElementTypes);

constexpr const ElementTypeInfo &infoOf(ElementType type) {
  return kElementTypes[static_cast<size_t>(type)];
}
constexpr std::string_view nameOf(ElementType type) { return infoOf(type).name; }
constexpr size_t storageBytes(ElementType type) { return infoOf(type).storageBytes; }
constexpr bool isFloat(ElementType type) { return infoOf(type).kind == ElementKind::Float; }
constexpr bool isSigned(ElementType type) { return infoOf(type).kind == ElementKind::Signed; }
constexpr bool isUnsigned(ElementType type) { return infoOf(type).kind == ElementKind::Unsigned; }
constexpr bool isInteger(ElementType type) { return isSigned(type) || isUnsigned(type); }

} // namespace tensmith
