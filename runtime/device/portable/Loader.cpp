#include "runtime/device/portable/Loader.h"

#include "runtime/base/Budget.h"
#include "runtime/device/portable/Interpreter.h"

#include <atomic>
#include <cstring>

namespace tensmith::runtime {
namespace {

using namespace portable;

/// A launch in progress. Each worker that joins it takes the next share of `memory`.
struct Team {
  Call call;
  std::byte *memory;
  size_t shareBytes;
  std::atomic<uint32_t> size = 0;

  Worker &operator[](size_t n) const {
    return *reinterpret_cast<Worker *>(memory + n * shareBytes);
  }

  /// A CpuKernel, whose one buffer is the team.
  static void work(void *const *buffers, const int64_t *, int64_t begin, int64_t end, void *own) {
    Team &team = *static_cast<Team *>(buffers[0]);
    Worker *&worker = *static_cast<Worker **>(own);
    if (!worker)
      worker = new (&team[team.size.fetch_add(1, std::memory_order_relaxed)]) Worker{};
    interpret(team.call, begin, end, *worker);
  }
};

class PortableKernels final : public Executable {
public:
  ~PortableKernels() override { freeMemory(memory); }

  Status load(const schema::Variant &variant) {
    // FlatBuffers aligns a vector to the word that has its length.
    std::span words(reinterpret_cast<const uint32_t *>(variant.executable()->data()),
                    variant.executable()->size() / sizeof(uint32_t));
    for (const flatbuffers::String *name : *variant.kernels()) {
      Kernel kernel{};
      TENSMITH_TRY(verifyKernel(words, kernel).in("kernel \"%s\"", name->c_str()));
      TENSMITH_TRY(kernels.append(kernel));
    }
    return {};
  }

  Status launch(const Launch &launch, Workers &workers) override {
    const Kernel &kernel = kernels[launch.kernel];
    if (launch.views.size() != kernel.header.bufferCount ||
        launch.scalars.size() != kernel.header.scalarCount)
      return Status::error(TENSMITH_INVALID_MODULE, "a launch does not fit its kernel");
    Budget &budget = *launch.budget;
    TENSMITH_TRY(budget.spend(kernel.setupSteps));

    size_t shares = launch.tasks == 1 ? 1 : workers.count();
    uint64_t frameBytes = aligned(kernel.header.frameBytes);
    uint64_t shareBytes = sizeof(Worker) + frameBytes + aligned(launch.scratchBytes);
    if (shareBytes > PTRDIFF_MAX / shares)
      return outOfMemory(SIZE_MAX);
    TENSMITH_TRY(reserve(shares * size_t(shareBytes), budget));
    Team team{{kernel, launch.views, launch.scalars, size_t(frameBytes),
               size_t(launch.scratchBytes), budget.steps()},
              memory,
              size_t(shareBytes)};
    void *argument = &team;
    TENSMITH_TRY(workers.run(Team::work, {0, launch.tasks, sizeof(int64_t), {&argument, 1}}));
    for (size_t n = 0; n < team.size; ++n) {
      if (team[n].hasFaulted)
        return Status::error(TENSMITH_CHECK_FAILED,
                             "a kernel reaches outside its buffers, or writes a read-only one");
      TENSMITH_TRY(budget.spend(team[n].steps));
    }
    return {};
  }

private:
  static uint64_t aligned(uint64_t bytes) {
    return (bytes + kBufferAlignment - 1) & ~uint64_t{kBufferAlignment - 1};
  }

  /// Zeroed, since nothing proves that a kernel sets a register before it reads it.
  Status reserve(size_t bytes, Budget &budget) {
    if (bytes <= memoryBytes)
      return {};
    // Growing by half again bounds the time that zeroing takes, which no step pays for.
    bytes = std::max(bytes, memoryBytes + memoryBytes / 2);
    freeMemory(std::exchange(memory, nullptr));
    budget.release(std::exchange(memoryBytes, 0));
    TENSMITH_TRY(budget.hold(bytes));
    memory = static_cast<std::byte *>(allocateMemory(bytes));
    if (!memory) {
      budget.release(bytes);
      return outOfMemory(bytes);
    }
    std::memset(memory, 0, memoryBytes = bytes);
    return {};
  }

  Array<Kernel> kernels;
  std::byte *memory = nullptr;
  size_t memoryBytes = 0;
};

} // namespace

Status loadPortable(const Module &, const schema::Variant &variant,
                    std::unique_ptr<Executable> &executable) {
  std::unique_ptr<PortableKernels> loaded;
  TENSMITH_TRY(make(loaded));
  TENSMITH_TRY(loaded->load(variant));
  executable = std::move(loaded);
  return {};
}

} // namespace tensmith::runtime
