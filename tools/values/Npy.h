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

struct NpyLayout {
  /// A complex array has a last axis for its two parts.
  TensorType type;
  bool isComplex, isBigEndian, isFortranOrder;
};

/// Reads an array's header, and no byte past it.
NpyLayout readNpyLayout(const ByteSource &source);

/// Reads one array, of either byte order and either element order, and no byte past it.
HostTensor readNpy(const ByteSource &source);

/// What precedes a tensor's bytes in a .npy file. With `isComplex`, the last axis is the parts.
std::string npyHeader(TensorType type, bool isComplex = false);

} // namespace tensmith::tools
