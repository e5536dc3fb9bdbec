// The values that the VM works with.
#pragma once

#include "runtime/base/Memory.h"

#include <cstddef>

namespace tensmith::runtime {

/// A function's registers, or the arguments or results of a call.
struct Registers {
  Array<int64_t> ints;
  Array<Buffer> buffers;

  /// Leaves every register zero or empty.
  Status reset(size_t intCount, size_t bufferCount) {
    TENSMITH_TRY(ints.reset(intCount));
    return buffers.reset(bufferCount);
  }
};

} // namespace tensmith::runtime
