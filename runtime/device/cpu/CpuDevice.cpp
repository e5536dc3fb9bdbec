#include "runtime/device/cpu/CpuDevice.h"

#include "runtime/Parts.h"
#include "runtime/device/cpu/CpuFeatures.h"
#include "runtime/device/cpu/Executable.h"

#include <cstring>

namespace tensmith::runtime {
namespace {

/// Each launch has finished by the time it returns.
class CpuQueue final : public Queue {
public:
  CpuQueue(Scheduler &scheduler, std::unique_ptr<Executable> executable)
      : workers(scheduler), executable(std::move(executable)) {}

  std::byte *allocate(size_t bytes) override {
    return static_cast<std::byte *>(allocateMemory(bytes));
  }
  void free(std::byte *memory) override { freeMemory(memory); }

  Status launch(const Launch &launch) override { return executable->launch(launch, workers); }

  Status copy(void *target, const void *source, size_t bytes) override {
    std::memmove(target, source, bytes);
    return {};
  }

  Status wait() override {
    workers.rest();
    return {};
  }

private:
  Workers workers;
  std::unique_ptr<Executable> executable;
};

class CpuDevice final : public Device {
public:
  explicit CpuDevice(std::unique_ptr<Scheduler> scheduler) : scheduler(std::move(scheduler)) {}

  size_t threadCount() const override { return scheduler->workerCount(); }

  const char *kind() const override { return "cpu"; }

  Status check(const schema::Variant &variant) const override {
    TENSMITH_TRY(checkLoadable(variant));
    for (const flatbuffers::String *feature : *variant.features())
      if (!cpuHasFeature(feature->string_view()))
        return Status::error(TENSMITH_UNSUPPORTED, "needs the CPU feature %s", feature->c_str());
    return {};
  }

  Status createQueue(const Module &module, const schema::Variant &variant,
                     std::unique_ptr<Queue> &queue) override {
    std::unique_ptr<Executable> executable;
    TENSMITH_TRY(loadExecutable(module, variant, executable));
    std::unique_ptr<CpuQueue> created;
    TENSMITH_TRY(make(created, *scheduler, std::move(executable)));
    queue = std::move(created);
    return {};
  }

private:
  std::unique_ptr<Scheduler> scheduler;
};

Status createScheduler([[maybe_unused]] size_t threads, std::unique_ptr<Scheduler> &scheduler) {
  if constexpr (kHasThreads)
    if (threads != 1)
      return createThreadPool(threads, scheduler);
  return make(scheduler);
}

} // namespace

Status createCpuDevice(size_t threads, std::unique_ptr<Device> &device) {
  std::unique_ptr<Scheduler> scheduler;
  TENSMITH_TRY(createScheduler(threads, scheduler));
  std::unique_ptr<CpuDevice> created;
  TENSMITH_TRY(make(created, std::move(scheduler)));
  device = std::move(created);
  return {};
}

} // namespace tensmith::runtime
