// All that the core of the runtime asks of the system. Posix.cpp supplies it where there is one.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensmith::runtime {

/// Aligned to kBufferAlignment, and not cleared. Null only on failure, even for 0 bytes.
void *allocateMemory(size_t bytes);
void freeMemory(void *memory);

/// In bytes, since the process began.
struct MemoryCounts {
  uint64_t peak = 0, allocated = 0, freed = 0;
};
MemoryCounts countMemory();

/// A monotonic clock.
int64_t nowNs();

} // namespace tensmith::runtime
