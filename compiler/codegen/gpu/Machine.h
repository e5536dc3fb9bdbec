// All that the GPU templates know of a processor.
#pragma once

#include <cstdint>
#include <optional>

namespace tensmith::gpu {

/// A subgroup's instruction that adds a product of narrow matrices to an f32 one.
struct MatrixShape {
  int64_t rows, columns, depth;
};

struct Machine {
  /// How many workgroups can run without sharing arithmetic units. Only a hint.
  int64_t units = 64;
  /// Of a workgroup.
  int64_t mostThreads = 128, sharedBytes = 16 << 10;
  /// Threads that can shuffle values among themselves. 1 if that cannot be counted on.
  int64_t subgroupSize = 1;
  /// The widest load or store of a buffer.
  int64_t accessBytes = 16;
  /// Whether f16 is a type of its own, and not emulated.
  bool hasHalf = false;
  /// For f16 operands, and for those of the next two.
  std::optional<MatrixShape> matrix;
  bool hasBF16Matrices = false;
  /// Whether the user lets matrix instructions round f32 operands to TF32.
  bool usesTf32 = false;
  /// Whether a thread can start a copy from a buffer to shared memory, and go on.
  bool hasAsyncCopies = false;
  /// Whether the templates in hopper/ apply.
  bool isHopper = false;
};

/// Indices are 32-bit, and leave room for sums.
inline constexpr int64_t kMostElements = int64_t{1} << 30;

} // namespace tensmith::gpu
