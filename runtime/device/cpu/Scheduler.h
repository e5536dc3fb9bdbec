// Decides which thread runs which tasks of a launch.
#pragma once

#include "format/KernelAbi.h"
#include "runtime/base/Memory.h"

namespace tensmith::runtime {

struct CpuJob {
  CpuKernel kernel;
  void *const *buffers;
  const int64_t *scalars;
  int64_t tasks;
  /// Worker `w` gets the memory at `scratch + w * scratchStride`.
  std::byte *scratch;
  size_t scratchStride;

  void run(int64_t begin, int64_t end, size_t worker) const {
    kernel(buffers, scalars, begin, end, scratch + worker * scratchStride);
  }
};

/// This one runs everything inline, on the calling thread.
class Scheduler : public Allocated {
public:
  virtual ~Scheduler() = default;

  virtual size_t workerCount() const { return 1; }
  /// Returns when every task has run. Any thread may call this.
  virtual void run(const CpuJob &job) { job.run(0, job.tasks, 0); }

  /// Between these two, more jobs are coming. They nest.
  virtual void hold() {}
  virtual void release() {}
};

/// With `threads` threads, the caller's included, but never more than there are usable cores, which
/// is also what 0 means.
Status createThreadPool(size_t threads, std::unique_ptr<Scheduler> &pool);

} // namespace tensmith::runtime
