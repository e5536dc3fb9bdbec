// One context's work on a Vulkan device.
#pragma once

#include "runtime/device/GpuQueue.h"
#include "runtime/device/vulkan/Recording.h"

namespace tensmith::runtime::vulkan {

class VulkanQueue final : public GpuQueue {
public:
  VulkanQueue(Gpu &gpu, const schema::Variant &variant, Mirrors &mirrors)
      : GpuQueue(variant, mirrors), gpu(gpu), pipelines(gpu) {}
  ~VulkanQueue() override;

  Status open(const schema::Variant &variant, PipelineCache &cache);
  Status measure(const Launch &launch, int64_t &nanoseconds) override;

protected:
  Status reserve(uint64_t bytes, Visibility visibility, Address &address) override {
    return gpu.allocate(bytes, visibility, address);
  }
  void release(Address address, Visibility) override;
  std::byte *hostViewOf(Address address) override { return gpu.regionAt(address).mapped; }
  Status fit(uint32_t kernel, std::span<const Range> bindings, std::span<int64_t, 3> grid) override;
  Status submit(const CommandList &list) override;
  Status finish() override;

private:
  Gpu &gpu;
  Pipelines pipelines;
  VkCommandPool pool = nullptr;
  VkSemaphore timeline = nullptr;
  VkQueryPool timestamps = nullptr;
  uint64_t submissions = 0;
  RecentlyUsed<Recording> recordings;
};

} // namespace tensmith::runtime::vulkan
