#include "runtime/device/vulkan/Gpu.h"

#include "format/ShaderAbi.h"

#include <cinttypes>

namespace tensmith::runtime::vulkan {
namespace {

constexpr int kOffsetBits = 40;
/// A device may allow as few as 4096 allocations.
constexpr uint64_t kSharedBlockBytes = 16 << 20;

} // namespace

Gpu::~Gpu() {
  for (Block &block : blocks)
    destroy(block);
  if (device)
    vk.DestroyDevice(device, nullptr);
}

Status Gpu::chooseQueue(VkPhysicalDevice physical) {
  VkQueueFamilyProperties families[16];
  uint32_t count = std::size(families);
  vk.GetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
  for (queueFamily = 0; queueFamily < count; ++queueFamily) {
    timestampBits = families[queueFamily].timestampValidBits;
    if (families[queueFamily].queueFlags & VK_QUEUE_COMPUTE_BIT)
      return {};
  }
  return Status::error(TENSMITH_UNSUPPORTED, "the Vulkan device cannot run compute shaders");
}

Status Gpu::open(size_t ordinal) {
  TENSMITH_TRY(vk.open());
  if (ordinal >= vk.devices.size())
    return Status::error(TENSMITH_NOT_FOUND,
                         "there is no vulkan:%zu; this machine has %zu with Vulkan 1.2 or later",
                         ordinal, vk.devices.size());
  VkPhysicalDevice physical = vk.devices[ordinal];
  TENSMITH_TRY(capabilities.query(vk, physical));
  TENSMITH_TRY(chooseQueue(physical));
  vk.GetPhysicalDeviceMemoryProperties(physical, &memoryTypes);
  float priority = 1;
  VkDeviceQueueCreateInfo queues{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, queueFamily, 1, &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = &capabilities.features,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queues,
                          .enabledExtensionCount = uint32_t(capabilities.extensions.size()),
                          .ppEnabledExtensionNames = capabilities.extensions.data()};
  TENSMITH_TRY(statusOf(vk.CreateDevice(physical, &info, nullptr, &device), "open the device"));
  vk.GetDeviceQueue(device, queueFamily, 0, &queue);
  return {};
}

Status Gpu::createBlock(uint64_t bytes, Visibility visibility, Block &block) {
  bool hasAddresses = capabilities.has("bufferDeviceAddress");
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                             VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = bytes,
                          .usage = hasAddresses ? usage | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
                                                : usage};
  TENSMITH_TRY(statusOf(vk.CreateBuffer(device, &info, nullptr, &block.buffer), "create a buffer"));
  VkMemoryRequirements needs;
  vk.GetBufferMemoryRequirements(device, block.buffer, &needs);
  VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                  VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                               hasAddresses ? &flags : nullptr, needs.size, UINT32_MAX};
  // The host reads results, which is slow unless it caches them.
  constexpr VkMemoryPropertyFlags kMapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  for (VkMemoryPropertyFlags wanted : {kMapped, kMapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT}) {
    wanted =
        visibility == HostToo ? wanted : VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
    for (uint32_t type = memoryTypes.memoryTypeCount; type-- > 0;)
      if ((needs.memoryTypeBits >> type & 1) &&
          (memoryTypes.memoryTypes[type].propertyFlags & wanted) == wanted)
        request.memoryTypeIndex = type;
  }
  bool fits =
      request.memoryTypeIndex != UINT32_MAX &&
      needs.size <=
          memoryTypes.memoryHeaps[memoryTypes.memoryTypes[request.memoryTypeIndex].heapIndex].size;
  TENSMITH_TRY(statusOf(fits ? vk.AllocateMemory(device, &request, nullptr, &block.memory)
                             : VK_ERROR_OUT_OF_DEVICE_MEMORY,
                        "allocate"));
  TENSMITH_TRY(statusOf(vk.BindBufferMemory(device, block.buffer, block.memory, 0), "bind memory"));
  if (visibility == HostToo)
    TENSMITH_TRY(statusOf(vk.MapMemory(device, block.memory, 0, VK_WHOLE_SIZE, 0, &block.mapped),
                          "map memory"));
  VkBufferDeviceAddressInfo address{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                    block.buffer};
  block.deviceAddress = hasAddresses ? vk.GetBufferDeviceAddress(device, &address) : 0;
  block.spareBytes = bytes;
  return {};
}

void Gpu::destroy(Block &block) const {
  vk.DestroyBuffer(device, block.buffer, nullptr);
  vk.FreeMemory(device, block.memory, nullptr);
  block = {};
}

Status Gpu::allocate(uint64_t bytes, Visibility visibility, Address &address) {
  if (bytes >
      std::min(capabilities.properties11.maxMemoryAllocationSize, uint64_t{1} << kOffsetBits))
    return Status::error(TENSMITH_OUT_OF_RESOURCES,
                         "%" PRIu64 " bytes are more than the device gives in one piece", bytes);
  bytes = roundUp(std::max<uint64_t>(bytes, 1), kBindingAlignment);
  bool isSmall = visibility == DeviceOnly && bytes <= kSharedBlockBytes / 4;
  std::scoped_lock lock(blockMutex);
  Block *block = std::ranges::find_if(
      blocks, [&](const Block &open) { return isSmall && open.spareBytes >= bytes; });
  if (block == blocks.end()) {
    size_t vacant = std::ranges::find(blocks, 0u, &Block::users) - blocks.begin();
    TENSMITH_TRY(blocks.resize(std::max(blocks.size(), vacant + 1)));
    block = &blocks[vacant];
    if (Status status = createBlock(isSmall ? kSharedBlockBytes : bytes, visibility, *block);
        !status.ok()) {
      destroy(*block);
      return std::move(status).in("%" PRIu64 " bytes", bytes);
    }
  }
  address = Address(block - blocks.begin() + 1) << kOffsetBits | block->usedBytes;
  block->usedBytes += bytes;
  block->spareBytes -= bytes;
  ++block->users;
  return {};
}

void Gpu::free(Address address) {
  std::scoped_lock lock(blockMutex);
  if (Block &block = blocks[(address >> kOffsetBits) - 1]; --block.users == 0)
    destroy(block);
}

Region Gpu::regionAt(Address address) {
  std::scoped_lock lock(blockMutex);
  const Block &block = blocks[(address >> kOffsetBits) - 1];
  uint64_t offset = address & ((uint64_t{1} << kOffsetBits) - 1);
  return {block.buffer, offset,
          block.mapped ? static_cast<std::byte *>(block.mapped) + offset : nullptr,
          block.deviceAddress + offset};
}

Status Gpu::submit(VkCommandBuffer commands, VkSemaphore semaphore, uint64_t value) {
  VkTimelineSemaphoreSubmitInfo timeline{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                         .signalSemaphoreValueCount = 1,
                                         .pSignalSemaphoreValues = &value};
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .pNext = &timeline,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &commands,
                    .signalSemaphoreCount = 1,
                    .pSignalSemaphores = &semaphore};
  std::scoped_lock lock(queueMutex);
  return statusOf(vk.QueueSubmit(queue, 1, &info, nullptr), "submit work");
}

} // namespace tensmith::runtime::vulkan
