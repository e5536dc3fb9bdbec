// The element types of IRPA, safetensors and GGUF files.
#pragma once

#include "runtime/parameters/Parameters.h"

#include <optional>

namespace tensmith::runtime {

/// The first are the ElementTypes, in order.
std::span<const StoredType> storedTypes();
inline const StoredType &storedTypeOf(ElementType type) {
  return storedTypes()[static_cast<size_t>(type)];
}

/// By its name in one column of the table. Null if there is none.
const StoredType *findStoredType(const char *StoredType::*column, std::string_view name);

/// Nothing if the size overflows, or is no whole number of blocks.
std::optional<uint64_t> bytesOf(const StoredType &type, std::span<const int64_t> dims);

} // namespace tensmith::runtime
