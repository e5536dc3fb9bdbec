// Tensors as text: 2x2xf32=[1 2][3 4].
#pragma once

#include "tools/values/HostTensor.h"

#include <optional>
#include <string>
#include <string_view>

namespace tensmith::tools {

/// A dimension's size in decimal.
std::optional<int64_t> parseSize(std::string_view text);

/// Parses "2x3xf32", in any letter case and with any spaces around its parts.
TensorType parseType(std::string_view text);
bool isType(std::string_view text);

/// The numbers in `text`. Whitespace, commas and brackets only separate them.
std::vector<std::string_view> splitElements(std::string_view text);

/// Takes every element in row-major order, or one for all, or none for zeros.
HostTensor parseElements(const TensorType &type, std::string_view text);

/// Writes "..." in place of the elements past `mostElements`.
std::string formatTensor(const HostTensor &tensor, size_t mostElements = SIZE_MAX);

} // namespace tensmith::tools
