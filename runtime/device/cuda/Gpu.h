// One of a driver's GPUs, in the primary context, which frameworks in the same process use too.
#pragma once

#include "runtime/device/cuda/Driver.h"

namespace tensmith::runtime::cuda {

/// Any number of threads may use it.
class Gpu {
public:
  ~Gpu();

  /// Only describes the GPU, which is quick.
  Status find(Vendor vendor, size_t wanted);
  Status open();

  /// Makes the GPU the calling thread's, for as long as this lives.
  class Current {
  public:
    explicit Current(const Gpu &gpu) : driver(gpu.driver) { driver.contextPush(gpu.context); }
    Current(const Current &) = delete;
    ~Current() {
      Handle popped = nullptr;
      driver.contextPop(&popped);
    }

  private:
    const Driver &driver;
  };

  Driver driver;
  int ordinal = 0;
  char name[256] = {};
  /// These are NVIDIA's alone. The first is 90 for sm_90.
  int capability = 0, units = 0;
  Handle context = nullptr, pool = nullptr;

private:
  int device = 0;
};

} // namespace tensmith::runtime::cuda
