// A list of commands as a command buffer, which can be submitted again and again.
#pragma once

#include "runtime/device/CommandList.h"
#include "runtime/device/vulkan/Pipelines.h"

namespace tensmith::runtime::vulkan {

class Recording : public Allocated {
public:
  /// All must outlive this.
  Recording(Gpu &gpu, const Pipelines &pipelines, VkCommandPool pool, VkQueryPool timestamps)
      : gpu(gpu), vk(gpu.vk), pipelines(pipelines), pool(pool), timestamps(timestamps) {}
  ~Recording();

  /// Call it once.
  Status record(const CommandList &work);

  CommandList list;
  VkCommandBuffer commands = nullptr;

private:
  Status createDescriptorPool();
  Status writeAddressTable();
  void barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);
  Status bindDescriptors(const Command &command);
  Status add(const Command &command);

  Gpu &gpu;
  const Instance &vk;
  const Pipelines &pipelines;
  VkCommandPool pool;
  VkQueryPool timestamps;
  VkDescriptorPool descriptors = nullptr;
  /// The device address of each of the list's ranges, for kernels that bind by address.
  Address table = 0;
};

} // namespace tensmith::runtime::vulkan
