#include "runtime/device/vulkan/VulkanQueue.h"

#include "format/ShaderAbi.h"

#include <bit>
#include <cinttypes>
#include <cstring>

namespace tensmith::runtime::vulkan {
namespace {

/// A loop on the host may list any number.
constexpr size_t kMostCommands = 4096;
constexpr size_t kMostRecordings = 32;
constexpr uint64_t kLeastTransferBytes = 1 << 20, kMostTransferBytes = 64 << 20;

Address addressOf(const void *pointer) { return std::bit_cast<Address>(pointer); }

} // namespace

VulkanQueue::~VulkanQueue() {
  recordings.clear();
  gpu.vk.DestroyCommandPool(gpu.device, pool, nullptr);
  gpu.vk.DestroySemaphore(gpu.device, timeline, nullptr);
  gpu.vk.DestroyQueryPool(gpu.device, timestamps, nullptr);
  release(scratch.address);
  release(transfers.address);
  std::scoped_lock lock(mirrors.mutex);
  for (Address address : mirrored) {
    Mirrors::Entry &entry = *std::ranges::find(mirrors.entries, address, &Mirrors::Entry::address);
    if (--entry.users == 0) {
      gpu.free(address);
      mirrors.entries.remove(entry);
    }
  }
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

std::byte *VulkanQueue::allocate(size_t bytes) {
  Address address = 0;
  return gpu.allocate(bytes, Gpu::DeviceOnly, address).ok() ? std::bit_cast<std::byte *>(address)
                                                            : nullptr;
}

void VulkanQueue::free(std::byte *memory) { release(addressOf(memory)); }

/// The address may come to mean other memory, so nothing that was recorded can be trusted.
void VulkanQueue::release(Address address) {
  if (!address)
    return;
  recordings.clear();
  gpu.free(address);
}

Status VulkanQueue::setGrid(const Launch &launch, bool hasGrid, Command &command) const {
  int64_t grid[] = {std::min(launch.tasks, kGridWidth), (launch.tasks - 1) / kGridWidth + 1, 1};
  if (hasGrid) {
    grid[0] = launch.tasks;
    std::ranges::copy(launch.scalars.last(2), grid + 1);
  }
  for (int axis = 0; axis < 3; ++axis) {
    uint32_t most = gpu.capabilities.limits().maxComputeWorkGroupCount[axis];
    if (grid[axis] < 0 || grid[axis] > most)
      return Status::error(TENSMITH_UNSUPPORTED,
                           "it needs %" PRId64
                           " workgroups along axis %d, and the device allows %u",
                           grid[axis], axis, most);
    command.grid[axis] = grid[axis];
  }
  return {};
}

Status VulkanQueue::growScratch(uint64_t bytes) {
  TENSMITH_TRY(wait());
  release(std::exchange(scratch, {}).address);
  TENSMITH_TRY(gpu.allocate(bytes + bytes / 2, Gpu::DeviceOnly, scratch.address));
  scratch.bytes = bytes + bytes / 2;
  return {};
}

// The scalars are the push constants, each buffer's size, and for a grid its other two counts.
Status VulkanQueue::launch(const Launch &launch) {
  const schema::EntryPoint &entry = *pipelines[launch.kernel].entry;
  size_t count = launch.buffers.size();
  if (count + entry.has_scratch() != entry.writes()->size() ||
      launch.scalars.size() != entry.constant_count() + count + 2 * size_t{entry.has_grid()})
    return Status::error(TENSMITH_INVALID_MODULE, "a launch does not match its shader");
  if (entry.has_scratch() && (!scratch.address || launch.scratchBytes > scratch.bytes))
    TENSMITH_TRY(growScratch(launch.scratchBytes));

  constants.clear();
  for (int64_t scalar : launch.scalars.first(entry.constant_count())) {
    if (!entry.has_grid() && !std::in_range<int32_t>(scalar))
      return Status::error(TENSMITH_UNSUPPORTED,
                           "a size of %" PRId64 " does not fit a shader's 32 bits", scalar);
    TENSMITH_TRY(constants.append(uint32_t(scalar)));
  }
  bindings.clear();
  for (size_t n = 0; n < entry.writes()->size(); ++n) {
    // Shaders take whole words, and a descriptor cannot be empty.
    int64_t bytes =
        n < count ? launch.scalars[entry.constant_count() + n] : int64_t(launch.scratchBytes);
    Range range{n < count ? addressOf(launch.buffers[n]) : scratch.address,
                roundUp(std::max<int64_t>(bytes, 1), sizeof(uint32_t)), entry.writes()->Get(n)};
    uint32_t most = gpu.capabilities.limits().maxStorageBufferRange;
    if (range.bytes > most && !entry.is_indirect())
      return Status::error(TENSMITH_UNSUPPORTED,
                           "a tensor of %" PRId64
                           " bytes is past the device's maxStorageBufferRange of %u; compile with "
                           "--bindings=addresses",
                           bytes, most);
    TENSMITH_TRY(bindings.append(range));
  }
  Command command{Command::Launch, launch.kernel};
  TENSMITH_TRY(setGrid(launch, entry.has_grid(), command));
  TENSMITH_TRY(pending.add(command, bindings, constants));
  return pending.commands.size() < kMostCommands ? Status() : wait();
}

Status VulkanQueue::copy(void *target, const void *source, size_t bytes) {
  const Range ranges[] = {{addressOf(target), bytes, true}, {addressOf(source), bytes, false}};
  return pending.add({Command::Copy}, ranges);
}

Status VulkanQueue::clear(std::byte *memory, size_t bytes) {
  Range range{addressOf(memory), roundUp(bytes, sizeof(uint32_t)), true};
  return pending.add({Command::Clear}, {&range, 1});
}

Status VulkanQueue::reserveTransfer(size_t wanted, Range &taken) {
  // It grows until a whole call fits, and so takes one submission.
  if (uint64_t needed = transferredBytes + wanted; needed > transfers.bytes) {
    TENSMITH_TRY(wait());
    uint64_t bytes = std::bit_ceil(std::clamp(needed, kLeastTransferBytes, kMostTransferBytes));
    if (bytes > transfers.bytes) {
      release(std::exchange(transfers, {}).address);
      TENSMITH_TRY(gpu.allocate(bytes, Gpu::HostToo, transfers.address));
      transfers.bytes = bytes;
    }
  }
  taken = {transfers.address + transferredBytes, std::min<uint64_t>(wanted, transfers.bytes)};
  transferredBytes += roundUp(taken.bytes, kBindingAlignment);
  return {};
}

Status VulkanQueue::upload(void *target, const void *source, size_t bytes) {
  Range part{};
  for (size_t done = 0; done < bytes; done += part.bytes) {
    TENSMITH_TRY(reserveTransfer(bytes - done, part));
    std::memcpy(gpu.regionAt(part.address).mapped, static_cast<const std::byte *>(source) + done,
                part.bytes);
    TENSMITH_TRY(copy(static_cast<std::byte *>(target) + done, std::bit_cast<void *>(part.address),
                      part.bytes));
  }
  return {};
}

Status VulkanQueue::download(void *target, const void *source, size_t bytes) {
  Range part{};
  for (size_t done = 0; done < bytes; done += part.bytes) {
    TENSMITH_TRY(reserveTransfer(bytes - done, part));
    TENSMITH_TRY(copy(std::bit_cast<void *>(part.address),
                      static_cast<const std::byte *>(source) + done, part.bytes));
    TENSMITH_TRY(downloads.append(
        {static_cast<std::byte *>(target) + done, gpu.regionAt(part.address).mapped, part.bytes}));
  }
  return {};
}

Status VulkanQueue::mirror(Buffer &buffer) {
  std::scoped_lock lock(mirrors.mutex);
  TENSMITH_TRY(mirrored.reserve(mirrored.size() + 1));
  Mirrors::Entry *entry = std::ranges::find_if(mirrors.entries, [&](const Mirrors::Entry &other) {
    return other.host.data == buffer.data && other.host.bytes == buffer.bytes;
  });
  if (entry == mirrors.entries.end()) {
    Address address = 0;
    TENSMITH_TRY(gpu.allocate(buffer.bytes, Gpu::DeviceOnly, address));
    // Another queue may use it as soon as it is listed.
    Status sent = upload(std::bit_cast<void *>(address), buffer.data, buffer.bytes),
           waited = wait();
    Status status = !sent.ok()     ? std::move(sent)
                    : !waited.ok() ? std::move(waited)
                                   : mirrors.entries.append({buffer, address, 0});
    if (!status.ok()) {
      release(address);
      return status;
    }
    entry = mirrors.entries.end() - 1;
  }
  ++entry->users;
  buffer.data = std::bit_cast<std::byte *>(entry->address);
  return mirrored.append(entry->address);
}

Status VulkanQueue::findRecording(Recording *&found) {
  auto *slot =
      std::ranges::find_if(recordings, [&](const auto &old) { return old->list == pending; });
  if (slot == recordings.end()) {
    std::unique_ptr<Recording> made;
    TENSMITH_TRY(make(made, gpu, pipelines, pool, timestamps));
    TENSMITH_TRY(made->record(pending));
    if (recordings.size() < kMostRecordings)
      TENSMITH_TRY(recordings.append(nullptr));
    slot = recordings.end()[-1] ? recordings.begin() : recordings.end() - 1;
    *slot = std::move(made);
  }
  found = slot->get();
  std::rotate(slot, slot + 1, recordings.end());
  return {};
}

Status VulkanQueue::run() {
  if (gpu.isInherited())
    return Status::error(TENSMITH_UNSUPPORTED,
                         "a Vulkan device cannot be used after a fork; open it in the child");
  Recording *recording = nullptr;
  TENSMITH_TRY(findRecording(recording));
  TENSMITH_TRY(gpu.submit(recording->commands, timeline, ++submissions));
  VkSemaphoreWaitInfo info{
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &submissions};
  TENSMITH_TRY(statusOf(gpu.vk.WaitSemaphores(gpu.device, &info, UINT64_MAX), "finish its work"));
  for (const Download &download : downloads)
    std::memcpy(download.target, download.source, download.bytes);
  return {};
}

Status VulkanQueue::wait() {
  Status status = pending.commands.size() == 0 ? Status() : run();
  pending.clear();
  downloads.clear();
  transferredBytes = 0;
  return status;
}

Status VulkanQueue::measure(const Launch &work, int64_t &nanoseconds) {
  if (gpu.timestampBits == 0)
    return Queue::measure(work, nanoseconds);
  TENSMITH_TRY(pending.add({Command::Timestamp, 0}));
  TENSMITH_TRY(launch(work));
  TENSMITH_TRY(pending.add({Command::Timestamp, 1}));
  TENSMITH_TRY(wait());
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
