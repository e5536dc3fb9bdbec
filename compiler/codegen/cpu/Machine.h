#pragma once

#include <algorithm>
#include <cstdint>

namespace tensmith::cpu {

/// Whose instructions multiply narrow elements. LLVM alone chooses the rest.
enum class Isa : uint8_t { Other, X86, Neon, ArmDsp, Helium };

/// All that the kernel templates know of a processor.
struct Machine {
  /// A processor without vectors has those of one word, in its general registers.
  int64_t vectorBytes;
  int64_t vectorRegisters;
  bool hasFma;
  int64_t l1Bytes, l2Bytes; ///< Of one core's data.
  Isa isa = Isa::Other;
  /// The instructions of Dot.h. Code that is packed for them also runs without them.
  bool hasQuadDot = false, hasMatrixDot = false, hasBF16Dot = false, hasF16Dot = false;
  /// The user allows the products of IntegerRow.h.
  bool roundsRows = false;
  /// Of the widest floats that have instructions. Wider ones are computed by routines.
  int64_t floatBits = 64;
  int64_t indexBits = 64;
  /// The addresses that a loop can keep in general registers, besides its counter.
  int64_t addressRegisters = 12;
  /// It has kilobytes of memory, and no cache to plan for.
  bool isMicrocontroller = false;

  int64_t lanes(int64_t elementBytes = 4) const {
    return std::max<int64_t>(vectorBytes / elementBytes, 1);
  }
  bool fuses(int64_t bits) const { return hasFma && bits <= floatBits; }
  /// Without its instruction, x86 multiplies bytes faster as pairs of 16 bits.
  bool prefersBytes() const { return hasQuadDot || isa != Isa::X86; }
  /// Of the left operand. The right one's are always signed.
  bool multipliesUnsignedBytes() const { return isa == Isa::X86; }
};

/// A contraction's right operand is packed in panels of this many columns: a cache line of f32.
/// A register tile reads as many panels as it is wide, so one packing serves every processor.
inline constexpr int64_t kPanelWidth = 16;

/// The most elements that a kernel with 32-bit indices may cover, which leaves room for sums of
/// two.
inline constexpr int64_t kMostNarrowElements = (int64_t{1} << 30) - 1;

} // namespace tensmith::cpu
