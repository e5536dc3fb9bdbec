// One context's use of a CPU device's threads, and the scratch memory that it gives them.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/cpu/Scheduler.h"

namespace tensmith::runtime {

class Workers {
public:
  explicit Workers(Scheduler &scheduler) : scheduler(scheduler) {}

  size_t count() const { return scheduler.workerCount(); }

  /// Runs all of the launch's tasks with `kernel`, and returns when they are done.
  Status run(CpuKernel kernel, const Launch &launch);
  /// Says that no more launches are coming for now.
  void rest();

private:
  Status growScratch(uint64_t bytes);

  Scheduler &scheduler;
  bool isHeld = false;
  Array<std::byte> scratch;
  size_t scratchStride = 0;
};

} // namespace tensmith::runtime
