#include "runtime/device/cuda/NcclEngine.h"

#include "runtime/job/Job.h"

#include <dlfcn.h>

namespace tensmith::runtime::cuda {
namespace {

struct UniqueId {
  char bytes[128];
};

/// F(member, name, parameters...). Those that move data end in a communicator and a stream.
#define TENSMITH_NCCL_FUNCTIONS(F)                                                                 \
  F(createId, "ncclGetUniqueId", UniqueId *)                                                       \
  F(connect, "ncclCommInitRank", Handle *, int, UniqueId, int)                                     \
  F(destroy, "ncclCommDestroy", Handle)                                                            \
  F(beginGroup, "ncclGroupStart")                                                                  \
  F(endGroup, "ncclGroupEnd")                                                                      \
  F(allReduce, "ncclAllReduce", const void *, void *, size_t, int, int, Handle, Handle)            \
  F(reduceScatter, "ncclReduceScatter", const void *, void *, size_t, int, int, Handle, Handle)    \
  F(allGather, "ncclAllGather", const void *, void *, size_t, int, Handle, Handle)                 \
  F(broadcast, "ncclBroadcast", const void *, void *, size_t, int, int, Handle, Handle)            \
  F(send, "ncclSend", const void *, size_t, int, int, Handle, Handle)                              \
  F(receive, "ncclRecv", void *, size_t, int, int, Handle, Handle)

struct Nccl {
  Status open() {
    const char *path = environmentVariable("TENSMITH_NCCL_LIBRARY");
    void *library = dlopen(path ? path : "libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!library)
      return Status::error(TENSMITH_NOT_FOUND, "the module needs NCCL: %s", dlerror());
    auto find = [&](const char *name, auto &function) {
      function =
          reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
      return function ? Status()
                      : Status::error(TENSMITH_NOT_FOUND, "NCCL is too old: it lacks %s", name);
    };
#define TENSMITH_FIND(member, name, ...) TENSMITH_TRY(find(name, member));
    TENSMITH_NCCL_FUNCTIONS(TENSMITH_FIND)
#undef TENSMITH_FIND
    return find("ncclGetErrorString", describe);
  }

  Status check(Result result) const {
    return result == 0 ? Status() : Status::error(TENSMITH_IO_ERROR, "NCCL: %s", describe(result));
  }

#define TENSMITH_DECLARE(member, name, ...) Result (*member)(__VA_ARGS__) = nullptr;
  TENSMITH_NCCL_FUNCTIONS(TENSMITH_DECLARE)
#undef TENSMITH_DECLARE
  const char *(*describe)(Result) = nullptr;
};

constexpr int kSum = 0, kBytes = 1;

/// Unsigned sums wrap around, and have the bits of signed ones.
int summedAs(tensmith_type type) {
  constexpr int kU32 = 3, kU64 = 5, kF16 = 6, kF32 = 7, kF64 = 8, kBF16 = 9;
  switch (type) {
  case TENSMITH_F16:
    return kF16;
  case TENSMITH_BF16:
    return kBF16;
  case TENSMITH_F32:
    return kF32;
  case TENSMITH_F64:
    return kF64;
  default:
    return tensmith_type_size(type) == 8 ? kU64 : tensmith_type_size(type) == 4 ? kU32 : kBytes;
  }
}

class NcclEngine final : public Engine {
public:
  NcclEngine(const Gpu &gpu, CudaQueue &queue) : gpu(gpu), driver(gpu.driver), queue(queue) {}

  ~NcclEngine() override {
    Gpu::Current current(gpu);
    for (Handle communicator : communicators)
      if (communicator)
        nccl.destroy(communicator);
    for (Handle event : events)
      driver.eventDestroy(event);
    if (stream)
      driver.streamDestroy(stream);
  }

  Status open(const Job *job, std::span<const Team> teams) {
    TENSMITH_TRY(nccl.open());
    Gpu::Current current(gpu);
    TENSMITH_TRY(driver.check(driver.streamCreate(&stream, 0), "create a stream"));
    TENSMITH_TRY(communicators.resize(teams.size()));
    for (const Team &team : teams) {
      UniqueId id{};
      if (team.position == 0)
        TENSMITH_TRY(nccl.check(nccl.createId(&id)));
      if (job) {
        Mpi::Handle request = 0;
        job->mpi.broadcast(&id, sizeof id, job->mpi.u8, 0, team.communicator, &request);
        job->mpi.wait(&request, job->mpi.noStatus);
      }
      TENSMITH_TRY(
          nccl.check(nccl.connect(&communicators[team.index], team.size, id, team.position)));
    }
    return {};
  }

  Status start(const Route &route, std::span<const tensmith_tensor> inputs,
               std::span<const tensmith_output> outputs) override {
    Gpu::Current current(gpu);
    if (startedCount == events.size()) {
      constexpr unsigned kUntimed = 2;
      Handle created = nullptr;
      TENSMITH_TRY(driver.check(driver.eventCreate(&created, kUntimed), "create an event"));
      TENSMITH_TRY(events.append(created));
    }
    // A wait takes the event as it is at that moment, so one serves both directions.
    Handle event = events[startedCount], kernels = nullptr;
    TENSMITH_TRY(queue.flush(kernels));
    TENSMITH_TRY(driver.check(driver.eventRecord(event, kernels), "record an event"));
    TENSMITH_TRY(driver.check(driver.streamWaitEvent(stream, event, 0), "wait for an event"));
    TENSMITH_TRY(nccl.check(nccl.beginGroup()));
    Result posted = 0;
    for (size_t n = 0; n < inputs.size() && posted == 0; ++n)
      if (outputs[n].storage_bytes > 0)
        posted = post(route, inputs[n], outputs[n]);
    Result ended = nccl.endGroup();
    TENSMITH_TRY(nccl.check(posted ? posted : ended));
    ++startedCount;
    return driver.check(driver.eventRecord(event, stream), "record an event");
  }

  Status finishOldest() override {
    Gpu::Current current(gpu);
    Handle event = events[finishedCount++], kernels = nullptr;
    if (finishedCount == startedCount)
      finishedCount = startedCount = 0;
    TENSMITH_TRY(queue.flush(kernels));
    return driver.check(driver.streamWaitEvent(kernels, event, 0), "wait for an event");
  }

private:
  Result post(const Route &route, const tensmith_tensor &input, const tensmith_output &output) {
    const auto *sent = static_cast<const std::byte *>(input.data);
    auto *received = static_cast<std::byte *>(output.storage);
    Handle among = communicators[route.team->index];
    size_t count = elementCountOf(output.tensor), bytes = output.storage_bytes;
    size_t share = bytes / route.team->size;
    Result result = 0;
    switch (route.kind) {
    case Collective::AllSum:
      return nccl.allReduce(sent, received, count, summedAs(input.type), kSum, among, stream);
    case Collective::SumScatter:
      return nccl.reduceScatter(sent, received, count, summedAs(input.type), kSum, among, stream);
    case Collective::AllGather:
      return nccl.allGather(sent, received, share, kBytes, among, stream);
    case Collective::Broadcast:
      return nccl.broadcast(sent, received, bytes, kBytes, route.source, among, stream);
    case Collective::AllToAll:
      for (int peer = 0; peer < route.team->size && result == 0; ++peer)
        if (result = nccl.send(sent + peer * share, share, kBytes, peer, among, stream); !result)
          result = nccl.receive(received + peer * share, share, kBytes, peer, among, stream);
      return result;
    default:
      if (route.target >= 0)
        result = nccl.send(sent, bytes, kBytes, route.target, among, stream);
      if (route.source >= 0 && result == 0)
        result = nccl.receive(received, bytes, kBytes, route.source, among, stream);
      return result;
    }
  }

  const Gpu &gpu;
  const Driver &driver;
  CudaQueue &queue;
  Nccl nccl;
  Handle stream = nullptr;
  /// By team.
  Array<Handle> communicators;
  /// For each collective since the last time that none was unfinished.
  Array<Handle> events;
  size_t startedCount = 0, finishedCount = 0;
};

} // namespace

Status createNcclEngine(const Gpu &gpu, CudaQueue &queue, const Job *job,
                        std::span<const Team> teams, std::unique_ptr<Engine> &engine) {
  std::unique_ptr<NcclEngine> created;
  TENSMITH_TRY(make(created, gpu, queue));
  TENSMITH_TRY(created->open(job, teams));
  engine = std::move(created);
  return {};
}

} // namespace tensmith::runtime::cuda
