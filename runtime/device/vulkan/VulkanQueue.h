// One context's work on a Vulkan device. It is only listed until something must be waited for.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/vulkan/Recording.h"

namespace tensmith::runtime::vulkan {

/// The device's copies of weights, by where the host has them.
struct Mirrors {
  struct Entry {
    Buffer host;
    Address address;
    size_t users;
  };
  std::mutex mutex;
  Array<Entry> entries;
};

class VulkanQueue final : public Queue {
public:
  VulkanQueue(Gpu &gpu, Mirrors &mirrors) : gpu(gpu), mirrors(mirrors), pipelines(gpu) {}
  ~VulkanQueue() override;

  Status open(const schema::Variant &variant, PipelineCache &cache);

  std::byte *allocate(size_t bytes) override;
  void free(std::byte *memory) override;
  Status launch(const Launch &launch) override;
  Status copy(void *target, const void *source, size_t bytes) override;
  Status wait() override;
  Status measure(const Launch &launch, int64_t &nanoseconds) override;

  bool sharesHostMemory() const override { return false; }
  Status upload(void *target, const void *source, size_t bytes) override;
  Status download(void *target, const void *source, size_t bytes) override;
  Status clear(std::byte *memory, size_t bytes) override;
  Status mirror(Buffer &buffer) override;

private:
  struct Download {
    void *target;
    const std::byte *source;
    size_t bytes;
  };

  Status setGrid(const Launch &launch, bool hasGrid, Command &command) const;
  Status growScratch(uint64_t bytes);
  /// Takes up to `wanted` bytes of the memory that both sides see.
  Status reserveTransfer(size_t wanted, Range &taken);
  Status findRecording(Recording *&found);
  Status run();
  void release(Address address);

  Gpu &gpu;
  Mirrors &mirrors;
  Pipelines pipelines;
  VkCommandPool pool = nullptr;
  VkSemaphore timeline = nullptr;
  VkQueryPool timestamps = nullptr;
  uint64_t submissions = 0;

  CommandList pending;
  Array<Download> downloads;
  /// The one used longest ago is first.
  Array<std::unique_ptr<Recording>> recordings;
  Range scratch{}, transfers{};
  uint64_t transferredBytes = 0;
  Array<Address> mirrored;
  // Of the launch at hand.
  Array<Range> bindings;
  Array<uint32_t> constants;
};

} // namespace tensmith::runtime::vulkan
