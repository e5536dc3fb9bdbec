#include "format/KernelAbi.h"
#include "runtime/base/Platform.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <ctime>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>

namespace tensmith::runtime {
namespace {

std::atomic<uint64_t> liveBytes, peakBytes, allocatedBytes;

void countAllocation(uint64_t bytes) {
  allocatedBytes += bytes;
  uint64_t live = liveBytes += bytes, peak = peakBytes;
  while (live > peak && !peakBytes.compare_exchange_weak(peak, live)) {
  }
}

} // namespace

void *allocateMemory(size_t bytes) {
  constexpr size_t kHugePageBytes = 2 << 20;
  if (bytes > PTRDIFF_MAX - kHugePageBytes)
    return nullptr;
  bool huge = bytes >= kHugePageBytes / 2;
  size_t alignment = huge ? kHugePageBytes : kBufferAlignment;
  bytes = (std::max<size_t>(bytes, 1) + alignment - 1) / alignment * alignment;
  void *memory = std::aligned_alloc(alignment, bytes);
  // Strided walks over activations miss the TLB on small pages. This is only a hint.
  if (memory && huge)
    madvise(memory, bytes, MADV_HUGEPAGE);
  countAllocation(malloc_usable_size(memory));
  return memory;
}

void freeMemory(void *memory) {
  liveBytes -= malloc_usable_size(memory);
  std::free(memory);
}

MemoryCounts countMemory() { return {peakBytes, allocatedBytes, allocatedBytes - liveBytes}; }

const char *environmentVariable(const char *name) {
  // Android has no secure_getenv.
  const char *value = getauxval(AT_SECURE) ? nullptr : std::getenv(name);
  return value && *value ? value : nullptr;
}

int64_t nowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

} // namespace tensmith::runtime
