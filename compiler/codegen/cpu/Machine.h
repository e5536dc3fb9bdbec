#pragma once

#include <cstdint>

namespace tensmith::cpu {

/// All that the kernel templates know of a processor.
struct Machine {
  int64_t vectorBytes;
  int64_t vectorRegisters;
  bool hasFma;
  int64_t l1Bytes, l2Bytes; ///< Of one core's data.
  /// The instructions of Dot.h. Code for quads or for bf16 also runs with only those for pairs.
  bool hasPairDot = false, hasQuadDot = false, hasBF16Dot = false;

  int64_t lanes(int64_t elementBytes = 4) const { return vectorBytes / elementBytes; }
};

/// A contraction's right operand is packed in panels of this many columns: a cache line of f32.
/// A register tile reads as many panels as it is wide, so one packing serves every processor.
inline constexpr int64_t kPanelWidth = 16;

} // namespace tensmith::cpu
