// An allocator over one piece of memory, for a machine that has no heap.
#pragma once

#include "format/KernelAbi.h"

#include <span>

namespace tensmith::runtime {

/// Takes the first gap that fits. Blocks lie end to end, each with a header just before its aligned
/// contents, so that a small one takes no more than the alignment.
class Arena {
public:
  static constexpr size_t kHeaderBytes = 8;

  /// What an allocation takes. An arena that is larger than the sum of these, by kBufferAlignment,
  /// serves them all in any order.
  static constexpr uint64_t footprint(uint64_t bytes) {
    return (bytes + kHeaderBytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
  }

  Arena() = default;
  explicit Arena(std::span<std::byte> memory);

  /// As allocateMemory and freeMemory.
  void *allocate(size_t bytes);
  static void free(void *memory);

  /// How far into the memory the blocks have ever reached.
  size_t peak() const { return last; }

private:
  struct Header {
    /// The header's own bytes included.
    size_t bytes : 8 * sizeof(size_t) - 1;
    size_t isFree : 1;
  };

  Header &headerAt(size_t offset) const;

  std::span<std::byte> memory;
  /// The offsets at which the blocks begin and end.
  size_t first = 0, last = 0;
};

} // namespace tensmith::runtime
