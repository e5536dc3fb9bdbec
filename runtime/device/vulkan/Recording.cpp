#include "runtime/device/vulkan/Recording.h"

namespace tensmith::runtime::vulkan {
namespace {

constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kAccesses =
    kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

} // namespace

Recording::~Recording() {
  vk.FreeCommandBuffers(gpu.device, pool, 1, &commands);
  vk.DestroyDescriptorPool(gpu.device, descriptors, nullptr);
  if (table)
    gpu.free(table);
}

Status Recording::createDescriptorPool() {
  VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, uint32_t(list.ranges.size() + 1)};
  VkDescriptorPoolCreateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                  nullptr,
                                  0,
                                  uint32_t(list.commands.size()),
                                  1,
                                  &size};
  return statusOf(vk.CreateDescriptorPool(gpu.device, &info, nullptr, &descriptors),
                  "create descriptors");
}

Status Recording::writeAddressTable() {
  // The most that one update may carry.
  constexpr size_t kAddressesAtOnce = 65536 / sizeof(VkDeviceAddress);
  if (std::ranges::none_of(list.commands, [&](const Command &command) {
        return command.kind == Command::Launch && pipelines[command.ordinal].entry->is_indirect();
      }))
    return {};
  Array<VkDeviceAddress> addresses;
  for (const Range &range : list.ranges)
    TENSMITH_TRY(addresses.append(gpu.regionAt(range.address).deviceAddress));
  TENSMITH_TRY(gpu.allocate(addresses.size() * sizeof(VkDeviceAddress), DeviceOnly, table));
  Region region = gpu.regionAt(table);
  for (size_t n = 0; n < addresses.size(); n += kAddressesAtOnce)
    vk.CmdUpdateBuffer(commands, region.buffer, region.offset + n * sizeof(VkDeviceAddress),
                       std::min(kAddressesAtOnce, addresses.size() - n) * sizeof(VkDeviceAddress),
                       &addresses[n]);
  barrier(kStages, kAccesses);
  return {};
}

void Recording::barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  vk.CmdPipelineBarrier(commands, kStages, stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

Status Recording::bindDescriptors(const Command &command) {
  const Pipeline &pipeline = pipelines[command.ordinal];
  VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                   descriptors, 1, &pipeline.bindings};
  VkDescriptorSet set = nullptr;
  TENSMITH_TRY(
      statusOf(vk.AllocateDescriptorSets(gpu.device, &info, &set), "allocate descriptors"));
  for (uint32_t binding = 0; const Range &range : list.rangesOf(command)) {
    Region region = gpu.regionAt(range.address);
    VkDescriptorBufferInfo buffer{region.buffer, region.offset, range.bytes};
    VkWriteDescriptorSet write{
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set,    binding++, 0, 1,
        VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,      nullptr, &buffer};
    vk.UpdateDescriptorSets(gpu.device, 1, &write, 0, nullptr);
  }
  vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1, &set, 0,
                           nullptr);
  return {};
}

Status Recording::add(const Command &command) {
  std::span ranges = list.rangesOf(command);
  if (command.kind == Command::Timestamp) {
    if (command.ordinal == 0)
      vk.CmdResetQueryPool(commands, timestamps, 0, 2);
    vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps,
                         command.ordinal);
  } else if (command.kind == Command::Clear) {
    Region target = gpu.regionAt(ranges[0].address);
    vk.CmdFillBuffer(commands, target.buffer, target.offset, ranges[0].bytes, 0);
  } else if (command.kind != Command::Launch) {
    Region target = gpu.regionAt(ranges[0].address), source = gpu.regionAt(ranges[1].address);
    VkBufferCopy copy{source.offset, target.offset, ranges[0].bytes};
    vk.CmdCopyBuffer(commands, source.buffer, target.buffer, 1, &copy);
  } else {
    const Pipeline &pipeline = pipelines[command.ordinal];
    vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle);
    uint32_t offset = 0;
    auto push = [&](const void *data, uint32_t bytes) {
      if (bytes > 0)
        vk.CmdPushConstants(commands, pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT,
                            std::exchange(offset, offset + bytes), bytes, data);
    };
    if (pipeline.entry->is_indirect()) {
      VkDeviceAddress own =
          gpu.regionAt(table).deviceAddress + command.firstRange * sizeof(VkDeviceAddress);
      push(&own, sizeof own);
    } else {
      TENSMITH_TRY(bindDescriptors(command));
    }
    push(list.constantsOf(command).data(), list.constantsOf(command).size_bytes());
    vk.CmdDispatch(commands, command.grid[0], command.grid[1], command.grid[2]);
  }
  return {};
}

Status Recording::record(const CommandList &work) {
  TENSMITH_TRY(list.copyFrom(work));
  TENSMITH_TRY(createDescriptorPool());
  VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                   VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  TENSMITH_TRY(
      statusOf(vk.AllocateCommandBuffers(gpu.device, &info, &commands), "create a command buffer"));
  VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  TENSMITH_TRY(statusOf(vk.BeginCommandBuffer(commands, &begin), "record"));
  // For what earlier submissions wrote.
  barrier(kStages, kAccesses);
  TENSMITH_TRY(writeAddressTable());
  for (size_t n = 0, sinceBarrier = 0; n < list.commands.size(); ++n) {
    if (list.dependsOnAny(n, sinceBarrier)) {
      barrier(kStages, kAccesses);
      sinceBarrier = n;
    }
    TENSMITH_TRY(add(list.commands[n]));
  }
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  return statusOf(vk.EndCommandBuffer(commands), "record");
}

} // namespace tensmith::runtime::vulkan
