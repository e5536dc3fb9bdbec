// Single elements of any type, as numbers and as text.
#pragma once

#include "tools/values/HostTensor.h"

#include <string>
#include <string_view>

namespace tensmith::tools {

/// Exact for every floating-point type.
double loadFloat(ElementType type, const std::byte *element);
/// Rounds to nearest, ties to even.
void storeFloat(ElementType type, double value, std::byte *element);

/// Throws if `text` is not a number, or if `type` cannot hold it.
void parseElement(ElementType type, std::string_view text, std::byte *element);
/// Text that parses back to the same value.
std::string formatElement(ElementType type, const std::byte *element);

/// `pattern` is one element, or all of them.
HostTensor filledWith(TensorType type, std::span<const std::byte> pattern);

/// Converts between integer types, booleans included. Throws if any value would change.
HostTensor convertIntegers(const HostTensor &tensor, ElementType type);

} // namespace tensmith::tools
