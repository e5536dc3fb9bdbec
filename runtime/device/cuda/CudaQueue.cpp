#include "runtime/device/cuda/CudaQueue.h"

#include "format/ShaderAbi.h"
#include "runtime/device/cuda/NcclEngine.h"

namespace tensmith::runtime::cuda {
namespace {

constexpr size_t kUploadPieceBytes = 1 << 20, kDelayBytes = 1 << 20;

/// It may be called at any time, so it needs nothing of the device but the context.
void releaseResult(const DeviceResult &result) {
  auto [context, push, free, pop] = result.state;
  reinterpret_cast<decltype(Driver::contextPush)>(push)(context);
  // On the default stream, after whatever a framework has queued there to read it.
  reinterpret_cast<decltype(Driver::free)>(free)(std::bit_cast<Address>(result.data), nullptr);
  Handle popped = nullptr;
  reinterpret_cast<decltype(Driver::contextPop)>(pop)(&popped);
}

} // namespace

CudaQueue::CudaQueue(const Gpu &gpu, const schema::Variant &variant, Mirrors &mirrors)
    : GpuQueue(variant, mirrors, kUploadPieceBytes), gpu(gpu), driver(gpu.driver),
      kernels(gpu, variant) {}

CudaQueue::~CudaQueue() {
  Gpu::Current current(gpu);
  graphs.clear();
  releaseAll();
  if (delay)
    release(delay, HostToo);
  for (Handle event : timestamps)
    if (event)
      driver.eventDestroy(event);
  if (!stream)
    return;
  driver.streamSynchronize(stream);
  driver.streamDestroy(stream);
  driver.poolTrim(gpu.pool, 0);
}

Status CudaQueue::open() {
  Gpu::Current current(gpu);
  TENSMITH_TRY(driver.check(driver.streamCreate(&stream, 0), "create a stream"));
  for (Handle &event : timestamps)
    TENSMITH_TRY(driver.check(driver.eventCreate(&event, 0), "create an event"));
  return kernels.load(shaders);
}

Status CudaQueue::reserve(uint64_t bytes, Visibility visibility, Address &address) {
  Gpu::Current current(gpu);
  bytes = roundUp(std::max<uint64_t>(bytes, 1), kBindingAlignment);
  return driver.check(visibility == HostToo ? driver.allocatePinned(&address, bytes, 0)
                                            : driver.allocate(&address, bytes, gpu.pool, stream),
                      "allocate memory");
}

void CudaQueue::release(Address address, Visibility visibility) {
  Gpu::Current current(gpu);
  visibility == HostToo ? driver.freePinned(address) : driver.free(address, stream);
}

Status CudaQueue::locate(const void *pointer, bool &isOnDevice) {
  constexpr int kMemoryType = 2, kOrdinal = 9, kDeviceMemory = 2;
  Gpu::Current current(gpu);
  int attributes[] = {kMemoryType, kOrdinal}, type = 0, ordinal = 0;
  void *values[] = {&type, &ordinal};
  // HIP fails for memory that it does not know.
  driver.pointerGetAttributes(2, attributes, values, std::bit_cast<Address>(pointer));
  isOnDevice = type == kDeviceMemory;
  if (isOnDevice && ordinal != gpu.ordinal)
    return Status::error(TENSMITH_INVALID_ARGUMENT, "it is on GPU %d, and the model on GPU %d",
                         ordinal, gpu.ordinal);
  return {};
}

Status CudaQueue::allocateResult(size_t bytes, DeviceResult &result) {
  Address address = 0;
  TENSMITH_TRY(reserve(bytes, DeviceOnly, address));
  result = {std::bit_cast<std::byte *>(address),
            releaseResult,
            {gpu.context, reinterpret_cast<void *>(driver.contextPush),
             reinterpret_cast<void *>(driver.free), reinterpret_cast<void *>(driver.contextPop)}};
  return {};
}

Status CudaQueue::createEngine([[maybe_unused]] const Job *job,
                               [[maybe_unused]] const Array<Team> &teams,
                               [[maybe_unused]] std::unique_ptr<Engine> &engine) {
  if constexpr (kHasNccl)
    return createNcclEngine(gpu, *this, job, teams, engine);
  return {};
}

Status CudaQueue::flush(Handle &used) {
  used = stream;
  return submitPending();
}

Status CudaQueue::fit(uint32_t kernel, std::span<const Range>, std::span<int64_t, 3> grid) {
  constexpr uint32_t kLargestGrid[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  grid[0] = std::min(grid[0], kernels[kernel].mostGroups);
  return checkGrid(grid, kLargestGrid);
}

Status CudaQueue::submitLaunches(const CommandList &list, std::span<const Command> run) {
  constexpr size_t kFewestInGraph = 3;
  if (run.size() >= kFewestInGraph && driver.graphCreate) {
    auto build = [&](std::unique_ptr<Graph> &made) {
      TENSMITH_TRY(make(made, driver, kernels));
      return made->build(list, run);
    };
    Graph *graph = nullptr;
    TENSMITH_TRY(
        graphs.find([&](const Graph &old) { return old.hasKernelsOf(run); }, build, graph));
    return graph->launch(list, run, stream);
  }
  for (const Command &command : run) {
    KernelNode node{};
    TENSMITH_TRY(kernels.describe(list, command, node));
    TENSMITH_TRY(driver.check(driver.launch(node.function, node.grid[0], node.grid[1], node.grid[2],
                                            node.block[0], node.block[1], node.block[2],
                                            node.sharedBytes, stream, node.arguments, nullptr),
                              "launch a kernel"));
  }
  return {};
}

Result CudaQueue::submitOther(const Command &command, std::span<const Range> ranges) {
  if (command.kind == Command::Timestamp) {
    // The GPU is kept busy until the launch is queued too, or the host's time would count.
    if (command.ordinal == 0)
      driver.fill(delay, 0, kDelayBytes, stream);
    return driver.eventRecord(timestamps[command.ordinal], stream);
  }
  if (command.kind == Command::Clear)
    return driver.fill(ranges[0].address, 0, ranges[0].bytes, stream);
  auto copy = command.kind == Command::Upload     ? driver.upload
              : command.kind == Command::Download ? driver.download
                                                  : driver.copy;
  return copy(ranges[0].address, ranges[1].address, ranges[0].bytes, stream);
}

Status CudaQueue::submit(const CommandList &list) {
  Gpu::Current current(gpu);
  auto isOther = [](const Command &command) { return command.kind != Command::Launch; };
  for (std::span<const Command> rest = list.commands; !rest.empty();) {
    size_t launches = std::ranges::find_if(rest, isOther) - rest.begin();
    TENSMITH_TRY(launches > 0 ? submitLaunches(list, rest.first(launches))
                              : driver.check(submitOther(rest[0], list.rangesOf(rest[0])), "copy"));
    rest = rest.subspan(std::max<size_t>(launches, 1));
  }
  return {};
}

Status CudaQueue::finish() {
  Gpu::Current current(gpu);
  return driver.check(driver.streamSynchronize(stream), "finish its work");
}

Status CudaQueue::measure(const Launch &work, int64_t &nanoseconds) {
  if (!delay)
    TENSMITH_TRY(reserve(kDelayBytes, HostToo, delay));
  TENSMITH_TRY(runTimed(work));
  Gpu::Current current(gpu);
  float milliseconds = 0;
  TENSMITH_TRY(driver.check(driver.eventElapsedTime(&milliseconds, timestamps[0], timestamps[1]),
                            "read its clock"));
  nanoseconds = int64_t(1e6 * milliseconds);
  return {};
}

} // namespace tensmith::runtime::cuda
