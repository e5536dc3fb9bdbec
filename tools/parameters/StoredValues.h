// Shapes and elements as text, for every type that files and IREE's command lines have.
#pragma once

#include "runtime/parameters/StoredTypes.h"

#include <string>
#include <vector>

namespace tensmith::tools {

using runtime::StoredType;

struct StoredShape {
  const StoredType *element = nullptr;
  std::vector<int64_t> dims;

  /// Throws if it overflows.
  uint64_t bytes() const;
  bool operator==(const StoredShape &) const = default;
};

/// Parses "2x3xf32", "8xf8E5M2" or "4x*16" (opaque bits), in any letter case.
StoredShape parseStoredShape(std::string_view text);
std::string formatType(const StoredShape &shape);

/// Nothing for a type that programs cannot have as it is.
std::optional<ElementType> elementTypeOf(const StoredType &type);
bool isOpaque(const StoredType &type);

/// A signed type also takes the unsigned number with the same bits. Complex and opaque elements are
/// their bytes in hexadecimal.
std::vector<std::byte> parseStoredElement(const StoredType &type, std::string_view text);
/// As IREE prints it, with six digits for a float.
std::string formatStoredElement(const StoredType &type, const std::byte *element);

} // namespace tensmith::tools
