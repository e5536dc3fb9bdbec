// What the VM needs of the hardware that runs kernels.
#pragma once

#include "format/Module_generated.h"
#include "runtime/base/Budget.h"
#include "runtime/base/Memory.h"

#include <span>

namespace tensmith::runtime {

class Engine;
class Job;
class Module;
struct Team;

/// The arrays need to live only until Queue::launch returns.
struct Launch {
  uint32_t kernel;
  int64_t tasks;
  uint64_t scratchBytes;
  std::span<void *const> buffers;
  std::span<const int64_t> scalars;
  /// For kernels that check their accesses and count their steps: what lies at each of `buffers`.
  std::span<const Buffer> views;
  Budget *budget = nullptr;
};

/// A result in a device's memory. It may outlive the device.
struct DeviceResult {
  std::byte *data;
  void (*release)(const DeviceResult &);
  void *state[4];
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
  /// Runs a launch on an idle queue, waits for it, and tells how long it took.
  virtual Status measure(const Launch &launch, int64_t &nanoseconds);

  // The rest need only be overridden if the device has memory of its own. Its addresses then mean
  // nothing to the host.

  virtual bool sharesHostMemory() const { return true; }
  /// `source` may be reused as soon as this returns.
  virtual Status upload(void *target, const void *source, size_t bytes) {
    return copy(target, source, bytes);
  }
  /// `target` is filled by the time that `wait` returns.
  virtual Status download(void *target, const void *source, size_t bytes) {
    return copy(target, source, bytes);
  }
  virtual Status clear(std::byte *memory, size_t bytes);
  /// Replaces host memory, which outlives this queue and does not change, by a copy that the
  /// device's queues share.
  virtual Status mirror(Buffer &) { return {}; }
  /// Whether a caller's pointer is to the device's memory.
  virtual Status locate(const void *, bool &isOnDevice) {
    isOnDevice = false;
    return {};
  }
  virtual Status allocateResult(size_t bytes, DeviceResult &result);
  /// Whether collectives can work on the device's memory, by what `createEngine` makes.
  virtual bool hasEngine() const { return false; }
  virtual Status createEngine(const Job *, const Array<Team> &, std::unique_ptr<Engine> &) {
    return {};
  }
};

/// Shared by any number of contexts, on any threads.
class Device : public Allocated {
public:
  virtual ~Device() = default;

  virtual size_t threadCount() const = 0;

  /// False of a driver that runs a GPU's kernels on the CPU.
  virtual bool isHardware() const { return true; }

  /// Whether this is a forked child, and the driver's threads stayed with the parent. To close the
  /// device or a queue of it would then wait for them.
  virtual bool isInherited() const { return false; }

  /// Of a variant for this kind of device. TENSMITH_UNSUPPORTED says what this one lacks.
  virtual Status check(const schema::Variant &variant) const = 0;
  /// As variants name it.
  virtual const char *kind() const = 0;
  /// Loads the kernels of a variant that has passed the check.
  virtual Status createQueue(const Module &module, const schema::Variant &variant,
                             std::unique_ptr<Queue> &queue) = 0;
};

/// Opens a device by the name that users know it by.
Status createDevice(const char *name, size_t threads, std::unique_ptr<Device> &device);
/// Opens the best device that can run one of the module's variants.
Status createDeviceFor(const schema::Module &module, size_t threads,
                       std::unique_ptr<Device> &device);

/// The first of the module's variants that `device` can run.
Status chooseVariant(const schema::Module &module, const Device &device,
                     const schema::Variant *&chosen, bool isPortableOnly = false);

using DeviceVisitor = void (*)(void *user, const tensmith_device_info *device);
void listDevices(DeviceVisitor visit, void *user);

} // namespace tensmith::runtime
