#include "runtime/device/cpu/CpuDevice.h"

#include "runtime/device/cpu/CpuFeatures.h"
#include "runtime/device/cpu/ElfImage.h"
#include "runtime/device/cpu/ThreadPool.h"
#include "runtime/device/cpu/UsableCores.h"

#include <cstring>

namespace tensmith::runtime {
namespace {

/// Hardware prefetchers run to the end of a page, so workers share none.
constexpr size_t kScratchGranule = 4096;

/// Each launch has finished by the time it returns.
class CpuQueue final : public Queue {
public:
  explicit CpuQueue(ThreadPool &pool) : pool(pool) {}

  Status load(const schema::Variant &variant) {
    if (variant.kernels()->size() == 0)
      return {};
    TENSMITH_TRY(image.load(
        std::as_bytes(std::span(variant.executable()->data(), variant.executable()->size()))));
    for (const flatbuffers::String *name : *variant.kernels()) {
      void *address = image.findFunction(name->string_view());
      if (!address)
        return Status::error(TENSMITH_INVALID_MODULE, "the executable has no kernel \"%s\"",
                             name->c_str());
      TENSMITH_TRY(kernels.append(reinterpret_cast<CpuKernel>(address)));
    }
    return {};
  }

  std::byte *allocate(size_t bytes) override {
    return static_cast<std::byte *>(allocateMemory(bytes));
  }
  void free(std::byte *memory) override { freeMemory(memory); }

  Status launch(const Launch &launch) override {
    if (launch.scratchBytes > scratchStride)
      TENSMITH_TRY(growScratch(launch.scratchBytes));
    Job job{kernels[launch.kernel], launch.buffers.data(), launch.scalars.data(),
            launch.tasks,           scratch.data(),        scratchStride};
    bool isInline = launch.tasks == 1 || pool.workerCount() == 1;
    if (launch.scratchBytes > 0)
      for (size_t worker = 0; worker < (isInline ? 1 : pool.workerCount()); ++worker)
        std::memset(scratch.data() + worker * scratchStride, 0, sizeof(int64_t));
    if (isInline) {
      job.run(0, job.tasks, 0);
      return {};
    }
    if (!std::exchange(holdsPool, true))
      pool.hold();
    pool.run(job);
    return {};
  }

  Status copy(void *target, const void *source, size_t bytes) override {
    std::memmove(target, source, bytes);
    return {};
  }

  Status wait() override {
    if (std::exchange(holdsPool, false))
      pool.release();
    return {};
  }

private:
  Status growScratch(uint64_t bytes) {
    if (bytes > PTRDIFF_MAX / pool.workerCount())
      return outOfMemory(bytes);
    size_t stride = roundUp(bytes, kScratchGranule);
    TENSMITH_TRY(scratch.reserve(stride * pool.workerCount()));
    scratchStride = stride;
    return {};
  }

  ThreadPool &pool;
  bool holdsPool = false;
  ElfImage image;
  Array<CpuKernel> kernels;
  Array<std::byte> scratch;
  size_t scratchStride = 0;
};

class CpuDevice final : public Device {
public:
  Status start(size_t threads) { return pool.start(threads); }

  size_t threadCount() const override { return pool.workerCount(); }

  const char *kind() const override { return "cpu"; }

  Status check(const schema::Variant &variant) const override {
    for (const flatbuffers::String *feature : *variant.features())
      if (!cpuHasFeature(feature->string_view()))
        return Status::error(TENSMITH_UNSUPPORTED, "needs the CPU feature %s", feature->c_str());
    return {};
  }

  Status createQueue(const schema::Variant &variant, std::unique_ptr<Queue> &queue) override {
    std::unique_ptr<CpuQueue> created;
    TENSMITH_TRY(make(created, pool));
    TENSMITH_TRY(created->load(variant));
    queue = std::move(created);
    return {};
  }

private:
  ThreadPool pool;
};

} // namespace

Status createCpuDevice(size_t threads, std::unique_ptr<Device> &device) {
  // A thread with no core of its own could only take time, or quota, from those that have one.
  if (threads != 1)
    threads = std::min(threads ? threads : SIZE_MAX, usableCores());
  std::unique_ptr<CpuDevice> created;
  TENSMITH_TRY(make(created));
  TENSMITH_TRY(created->start(threads));
  device = std::move(created);
  return {};
}

} // namespace tensmith::runtime
