// All that the core of the runtime asks of the system. Posix.cpp or BareMetal.cpp supplies it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensmith::runtime {

/// Aligned to kBufferAlignment, and not cleared. Null only on failure, even for 0 bytes.
void *allocateMemory(size_t bytes);
void freeMemory(void *memory);

/// A monotonic clock. On bare metal it stands still.
int64_t nowNs();

// The rest needs an operating system.

/// In bytes, since the process began.
struct MemoryCounts {
  uint64_t peak = 0, allocated = 0, freed = 0;
};
MemoryCounts countMemory();

/// Null if it is unset or empty, or if the process has privileges that its user lacks.
const char *environmentVariable(const char *name);

} // namespace tensmith::runtime
