// NumPy's .npy format.
#pragma once

#include "tools/values/HostTensor.h"

#include <functional>
#include <string>
#include <string_view>

namespace tensmith::tools {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Fills the span and returns its size, or less at the end of the data.
using ByteSource = std::function<size_t(std::span<std::byte>)>;

/// Reads one array, of either byte order and either element order, and no byte past it.
HostTensor readNpy(const ByteSource &source);

/// What precedes a tensor's bytes in a .npy file.
std::string npyHeader(const TensorType &type);

} // namespace tensmith::tools
