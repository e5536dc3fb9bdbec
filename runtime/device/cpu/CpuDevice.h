// Runs kernels on this machine's own cores.
#pragma once

#include "runtime/device/Device.h"

namespace tensmith::runtime {

/// Uses `threads` threads, the caller's included, but never more than there are usable cores, which
/// is also what 0 means. With one, or in a runtime built without threads, launches run inline.
Status createCpuDevice(size_t threads, std::unique_ptr<Device> &device);

} // namespace tensmith::runtime
