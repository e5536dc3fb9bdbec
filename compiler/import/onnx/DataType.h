// ONNX's element types. The core has none that is under a byte, and no 8-bit floats: a tensor holds
// each such element in a byte of its own, an integer by its value and a float by its bits.
#pragma once

#include "compiler/builder/Builder.h"

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace tensmith::onnx {

struct DataType {
  std::string_view name;
  /// Absent if the type is not supported.
  std::optional<ElementType> storage;

  // The rest is set only for a small type.

  int bits = 0;
  /// What a module's signature calls it.
  std::string_view modelType;
  /// Null for an integer.
  const llvm::fltSemantics &(*semantics)() = nullptr;

  bool isSmall() const { return bits > 0; }
};

/// Fails, naming `subject`, for a type that is not supported.
const DataType &dataTypeOf(Builder &builder, int64_t number, std::string_view subject);
const DataType &dataTypeOf(ElementType type);
/// Fails for a small type too.
ElementType elementTypeOf(Builder &builder, int64_t number, std::string_view subject);

/// The number that a stored element of a small type stands for: an F32, an I8 or a U8.
Scalar decodeSmall(const DataType &type, Scalar stored);
/// The stored element whose low bits are those of `code`.
Scalar fromLowBits(const DataType &type, Scalar code);

struct Narrowing {
  enum class Rounding : uint8_t { Up, Down, Nearest };
  /// Whether a float beyond the type's range takes the nearest end of it.
  bool saturates = true;
  /// To a power of two. Every other type takes the nearest number.
  Rounding rounding = Rounding::Up;
};
/// Converts a number of any type. To an integer type, integers wrap; floats truncate, and give zero
/// if they do not fit.
Scalar encodeSmall(const DataType &type, Scalar number, const Narrowing &narrowing);

} // namespace tensmith::onnx
