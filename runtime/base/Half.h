// Converts between the bits of an f32 and of an f16.
#pragma once

#include <bit>
#include <cstdint>

namespace tensmith::runtime {

/// How the exponent's bias and the fraction's width differ between f32 and f16.
inline constexpr uint32_t kHalfBias = (127 - 15) << 23, kHalfShift = 23 - 10;

template <typename Bits>
Bits blend(int32_t mask, Bits ifSet, Bits otherwise) {
  return (ifSet & Bits(mask)) | (otherwise & ~Bits(mask));
}

/// With no branch, which would keep a loop from being vectorized.
inline uint32_t ifBelow(uint32_t a, uint32_t b, uint32_t chosen, uint32_t otherwise) {
  return blend(int32_t(a - b) >> 31, chosen, otherwise);
}

inline uint32_t fromHalf(uint32_t half) {
  uint32_t magnitude = half & 0x7fff;
  uint32_t normal =
      (magnitude << kHalfShift) + ifBelow(magnitude, 0x7c00, kHalfBias, 2 * kHalfBias);
  auto subnormal = std::bit_cast<uint32_t>(float(int32_t(magnitude)) * 0x1p-24f);
  return ifBelow(magnitude, 0x400, subnormal, normal) | (half & 0x8000) << 16;
}

/// Rounds to nearest even, and extends the sign.
inline uint32_t toHalf(uint32_t bits) {
  constexpr auto kLeastNormal = std::bit_cast<uint32_t>(0x1p-14f);
  constexpr auto kTooLarge = std::bit_cast<uint32_t>(65520.0f);
  constexpr uint32_t kLeastNaN = 0x7f800001;
  uint32_t magnitude = bits & 0x7fffffff;
  uint32_t normal = (magnitude - kHalfBias + 0xfff + (magnitude >> kHalfShift & 1)) >> kHalfShift;
  // Added to a half, it keeps just the bits that a subnormal f16 has.
  uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) & 0x7ff;
  return ifBelow(magnitude, kTooLarge, ifBelow(magnitude, kLeastNormal, subnormal, normal),
                 ifBelow(magnitude, kLeastNaN, 0x7c00, 0x7e00)) |
         (uint32_t(int32_t(bits) >> 31) << 15);
}

} // namespace tensmith::runtime
