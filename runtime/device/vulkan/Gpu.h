// An open Vulkan device, and its memory.
#pragma once

#include "runtime/device/CommandList.h"
#include "runtime/device/vulkan/Instance.h"

#include <mutex>

namespace tensmith::runtime::vulkan {

struct Region {
  VkBuffer buffer;
  uint64_t offset;
  /// Null unless the host can see the memory.
  std::byte *mapped;
  /// Zero unless the device has addresses.
  VkDeviceAddress deviceAddress;
};

/// Any number of threads may use it.
class Gpu {
public:
  ~Gpu();

  Status open(size_t ordinal);

  /// Aligned to kBindingAlignment, and padded to a multiple of it. The address is a block's number,
  /// above an offset into the block.
  Status allocate(uint64_t bytes, Visibility visibility, Address &address);
  void free(Address address);
  Region regionAt(Address address);

  /// Signals `semaphore` with `value` when the commands are done.
  Status submit(VkCommandBuffer commands, VkSemaphore semaphore, uint64_t value);

  Instance vk;
  Capabilities capabilities;
  VkDevice device = nullptr;
  uint32_t queueFamily = 0, timestampBits = 0;

private:
  /// One buffer over one allocation. Small requests share one, which is freed with the last.
  struct Block {
    VkBuffer buffer = nullptr;
    VkDeviceMemory memory = nullptr;
    void *mapped = nullptr;
    VkDeviceAddress deviceAddress = 0;
    uint64_t spareBytes = 0, usedBytes = 0, users = 0;
  };

  Status chooseQueue(VkPhysicalDevice physical);
  Status createBlock(uint64_t bytes, Visibility visibility, Block &block);
  void destroy(Block &block) const;

  VkPhysicalDeviceMemoryProperties memoryTypes{};
  VkQueue queue = nullptr;
  std::mutex queueMutex, blockMutex;
  Array<Block> blocks;
};

} // namespace tensmith::runtime::vulkan
