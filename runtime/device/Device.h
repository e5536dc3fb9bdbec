// What the VM needs of the hardware that runs kernels.
#pragma once

#include "format/Module_generated.h"
#include "runtime/base/Memory.h"

#include <span>

namespace tensmith::runtime {

/// The arrays need to live only until Queue::launch returns.
struct Launch {
  uint32_t kernel;
  int64_t tasks;
  uint64_t scratchBytes;
  std::span<void *const> buffers;
  std::span<const int64_t> scalars;
};

/// One context's kernels and its stream of work. Work takes effect in order, but only `wait`
/// promises that it has.
class Queue : public Allocated {
public:
  virtual ~Queue() = default;

  /// Aligned to kBufferAlignment; null on failure.
  virtual std::byte *allocate(size_t bytes) = 0;
  /// No unfinished work may use `memory`.
  virtual void free(std::byte *memory) = 0;

  virtual Status launch(const Launch &launch) = 0;
  virtual Status copy(void *target, const void *source, size_t bytes) = 0;
  virtual Status wait() = 0;
};

/// Shared by any number of contexts, on any threads.
class Device : public Allocated {
public:
  virtual ~Device() = default;

  virtual size_t threadCount() const = 0;

  /// Loads the variant's kernels. TENSMITH_UNSUPPORTED means that another variant may do.
  virtual Status createQueue(const schema::Variant &variant, std::unique_ptr<Queue> &queue) = 0;
};

/// Opens a device by the name that users know it by.
Status createDevice(const char *name, size_t threads, std::unique_ptr<Device> &device);

} // namespace tensmith::runtime
