#include "runtime/device/cpu/Workers.h"

#include <cstring>

namespace tensmith::runtime {

Status Workers::run(CpuKernel kernel, const Launch &launch) {
  if (launch.scratchBytes > scratchStride)
    TENSMITH_TRY(growScratch(launch.scratchBytes));
  CpuJob job{kernel,       launch.buffers.data(), launch.scalars.data(),
             launch.tasks, scratch.data(),        scratchStride};
  size_t used = launch.tasks == 1 ? 1 : count();
  if (launch.scratchBytes > 0)
    for (size_t worker = 0; worker < used; ++worker)
      std::memset(scratch.data() + worker * scratchStride, 0, sizeof(int64_t));
  if (used == 1) {
    job.run(0, job.tasks, 0);
    return {};
  }
  if (!std::exchange(isHeld, true))
    scheduler.hold();
  scheduler.run(job);
  return {};
}

void Workers::rest() {
  if (std::exchange(isHeld, false))
    scheduler.release();
}

Status Workers::growScratch(uint64_t bytes) {
  // Hardware prefetchers run to the end of a page, so workers share none.
  constexpr size_t kPageBytes = 4096;
  if (bytes > PTRDIFF_MAX / count())
    return outOfMemory(bytes);
  size_t stride = roundUp(bytes, count() > 1 ? kPageBytes : kBufferAlignment);
  TENSMITH_TRY(scratch.reserve(stride * count()));
  scratchStride = stride;
  return {};
}

} // namespace tensmith::runtime
