// One context's stream. It takes its turn with the default stream, where frameworks leave their
// work.
#pragma once

#include "runtime/device/cuda/Graph.h"

#include <bit>

namespace tensmith::runtime::cuda {

class CudaQueue final : public GpuQueue {
public:
  CudaQueue(const Gpu &gpu, const schema::Variant &variant, Mirrors &mirrors);
  ~CudaQueue() override;

  Status open();
  Status measure(const Launch &launch, int64_t &nanoseconds) override;
  Status locate(const void *pointer, bool &isOnDevice) override;
  Status allocateResult(size_t bytes, DeviceResult &result) override;
  bool hasEngine() const override { return kHasNccl && driver.vendor == Vendor::Nvidia; }
  Status createEngine(const Job *job, const Array<Team> &teams,
                      std::unique_ptr<Engine> &engine) override;
  /// Submits the work so far without waiting for it, and tells on which stream.
  Status flush(Handle &used);

protected:
  Status reserve(uint64_t bytes, Visibility visibility, Address &address) override;
  void release(Address address, Visibility visibility) override;
  std::byte *hostViewOf(Address address) override { return std::bit_cast<std::byte *>(address); }
  Status fit(uint32_t kernel, std::span<const Range> bindings, std::span<int64_t, 3> grid) override;
  Status submit(const CommandList &list) override;
  Status finish() override;

private:
  Status submitLaunches(const CommandList &list, std::span<const Command> run);
  Result submitOther(const Command &command, std::span<const Range> ranges);

  const Gpu &gpu;
  const Driver &driver;
  Kernels kernels;
  RecentlyUsed<Graph> graphs;
  Handle stream = nullptr, timestamps[2] = {};
  /// Host memory that takes a while to fill.
  Address delay = 0;
};

} // namespace tensmith::runtime::cuda
