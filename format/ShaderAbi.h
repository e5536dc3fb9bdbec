// How the runtime launches a generated shader. See docs/module-format.md.
#pragma once

#include <cstdint>

namespace tensmith {

/// The most that any device may ask of a binding's offset.
inline constexpr int64_t kBindingAlignment = 256;

/// Workgroup `n` is at (n % kGridWidth, n / kGridWidth). A grid of several rows may end in spare
/// ones.
inline constexpr int64_t kGridWidth = 32768;

/// A Boolean specialization constant: whether the device divides and takes roots only roughly, and
/// has a fused multiply-add with which to correct that. It is true unless it is set.
inline constexpr uint32_t kRefinesConstant = 1000;

} // namespace tensmith
