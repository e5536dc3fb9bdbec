#pragma once

#include "format/PortableCode.h"
#include "runtime/base/Status.h"

#include <span>

namespace tensmith::runtime::portable {

using namespace tensmith::portable;

/// A verified kernel, in its module's memory.
struct Kernel {
  KernelHeader header;
  const uint32_t *code;
  /// The word at which the task starts.
  uint32_t task;
  uint64_t setupSteps;
};

/// Takes one kernel from the front of `words`.
Status verifyKernel(std::span<const uint32_t> &words, Kernel &kernel);

} // namespace tensmith::runtime::portable
