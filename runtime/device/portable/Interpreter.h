// Runs verified portable kernels.
#pragma once

#include "format/KernelAbi.h"
#include "runtime/base/Memory.h"
#include "runtime/device/portable/Verifier.h"

namespace tensmith::runtime::portable {

/// What all the workers of a launch share.
struct Call {
  const Kernel &kernel;
  std::span<const Buffer> buffers;
  std::span<const int64_t> scalars;
  /// From a worker's frame to its scratch memory, and the size of that.
  size_t scratchOffset, scratchBytes;
  /// A worker that alone has taken more gives up.
  uint64_t mostSteps;
};

/// The start of a worker's own memory, zeroed for each launch. Its frame follows.
struct alignas(kBufferAlignment) Worker {
  uint64_t steps;
  bool isSetUp;
  /// Whether it was refused an access, after which it does nothing.
  bool hasFaulted;
};

/// Runs tasks [begin, end).
void interpret(const Call &call, int64_t begin, int64_t end, Worker &worker);

} // namespace tensmith::runtime::portable
