#include "runtime/device/vulkan/VulkanQueue.h"

#include "format/ShaderAbi.h"

#include <cinttypes>

namespace tensmith::runtime::vulkan {

VulkanQueue::~VulkanQueue() {
  recordings.clear();
  gpu.vk.DestroyCommandPool(gpu.device, pool, nullptr);
  gpu.vk.DestroySemaphore(gpu.device, timeline, nullptr);
  gpu.vk.DestroyQueryPool(gpu.device, timestamps, nullptr);
  releaseAll();
}

Status VulkanQueue::open(const schema::Variant &variant, PipelineCache &cache) {
  VkCommandPoolCreateInfo commands{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                   gpu.queueFamily};
  TENSMITH_TRY(statusOf(gpu.vk.CreateCommandPool(gpu.device, &commands, nullptr, &pool),
                        "create a command pool"));
  VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                 VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  TENSMITH_TRY(statusOf(gpu.vk.CreateSemaphore(gpu.device, &semaphore, nullptr, &timeline),
                        "create a semaphore"));
  VkQueryPoolCreateInfo queries{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                                VK_QUERY_TYPE_TIMESTAMP, 2};
  TENSMITH_TRY(statusOf(gpu.vk.CreateQueryPool(gpu.device, &queries, nullptr, &timestamps),
                        "create queries"));
  return pipelines.create(variant, cache);
}

/// The address may come to mean other memory, so nothing that was recorded can be trusted.
void VulkanQueue::release(Address address, Visibility) {
  recordings.clear();
  gpu.free(address);
}

Status VulkanQueue::fit(uint32_t kernel, std::span<const Range> bindings,
                        std::span<int64_t, 3> grid) {
  const schema::EntryPoint &entry = *pipelines[kernel].entry;
  const VkPhysicalDeviceLimits &limits = gpu.capabilities.limits();
  for (const Range &range : bindings)
    if (range.bytes > limits.maxStorageBufferRange && !entry.is_indirect())
      return Status::error(TENSMITH_UNSUPPORTED,
                           "a tensor of %" PRIu64
                           " bytes is past the device's maxStorageBufferRange of %u; compile with "
                           "--bindings=addresses",
                           range.bytes, limits.maxStorageBufferRange);
  if (!entry.has_grid()) {
    grid[1] = (grid[0] - 1) / kGridWidth + 1;
    grid[0] = std::min(grid[0], kGridWidth);
  }
  return checkGrid(grid, limits.maxComputeWorkGroupCount);
}

Status VulkanQueue::submit(const CommandList &list) {
  TENSMITH_TRY(checkProcess());
  auto record = [&](std::unique_ptr<Recording> &made) {
    TENSMITH_TRY(make(made, gpu, pipelines, pool, timestamps));
    return made->record(list);
  };
  Recording *recording = nullptr;
  TENSMITH_TRY(
      recordings.find([&](const Recording &old) { return old.list == list; }, record, recording));
  TENSMITH_TRY(gpu.submit(recording->commands, timeline, submissions + 1));
  ++submissions;
  return {};
}

Status VulkanQueue::finish() {
  TENSMITH_TRY(checkProcess());
  VkSemaphoreWaitInfo info{
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &submissions};
  return statusOf(gpu.vk.WaitSemaphores(gpu.device, &info, UINT64_MAX), "finish its work");
}

Status VulkanQueue::measure(const Launch &work, int64_t &nanoseconds) {
  if (gpu.timestampBits == 0)
    return Queue::measure(work, nanoseconds);
  TENSMITH_TRY(runTimed(work));
  uint64_t ticks[2];
  TENSMITH_TRY(statusOf(
      gpu.vk.GetQueryPoolResults(gpu.device, timestamps, 0, 2, sizeof ticks, ticks, sizeof ticks[0],
                                 VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      "read its clock"));
  uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - gpu.timestampBits));
  nanoseconds = int64_t(double(elapsed) * gpu.capabilities.limits().timestampPeriod);
  return {};
}

} // namespace tensmith::runtime::vulkan
