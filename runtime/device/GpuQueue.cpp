#include "runtime/device/GpuQueue.h"

#include "format/ShaderAbi.h"

#include <bit>
#include <cinttypes>
#include <cstring>

namespace tensmith::runtime {
namespace {

/// A loop on the host may list any number.
constexpr size_t kMostCommands = 4096;
constexpr uint64_t kLeastTransferBytes = 1 << 20, kMostTransferBytes = 64 << 20;

Address addressOf(const void *pointer) { return std::bit_cast<Address>(pointer); }

} // namespace

Status findShaders(const schema::Variant &variant,
                   bool (*isWellFormed)(const schema::Shader &, const schema::EntryPoint &),
                   const schema::Shaders *&shaders) {
  constexpr uint32_t kMostConstants = 1 << 16;
  flatbuffers::Verifier verifier(variant.executable()->data(), variant.executable()->size());
  shaders = schema::VerifyShadersBuffer(verifier) ? schema::GetShaders(variant.executable()->data())
                                                  : nullptr;
  auto isSound = [&](const schema::EntryPoint *entry) {
    return entry->shader() < shaders->shaders()->size() && entry->workgroup_size()->size() == 3 &&
           entry->writes()->size() >= entry->has_scratch() &&
           entry->constant_count() < kMostConstants &&
           isWellFormed(*shaders->shaders()->Get(entry->shader()), *entry);
  };
  if (shaders && shaders->entry_points()->size() == variant.kernels()->size() &&
      std::all_of(shaders->entry_points()->begin(), shaders->entry_points()->end(), isSound))
    return {};
  return Status::error(TENSMITH_INVALID_MODULE, "its table of shaders is malformed");
}

GpuQueue::GpuQueue(const schema::Variant &variant, Mirrors &mirrors, size_t pieceBytes)
    : shaders(*schema::GetShaders(variant.executable()->data())), mirrors(mirrors),
      pieceBytes(pieceBytes) {}

void GpuQueue::releaseAll() {
  if (scratch.address)
    release(scratch.address, DeviceOnly);
  if (transfers.address)
    release(transfers.address, HostToo);
  std::scoped_lock lock(mirrors.mutex);
  for (Address address : mirrored) {
    Mirrors::Entry &entry = *std::ranges::find(mirrors.entries, address, &Mirrors::Entry::address);
    if (--entry.users == 0) {
      release(address, DeviceOnly);
      mirrors.entries.remove(entry);
    }
  }
}

std::byte *GpuQueue::allocate(size_t bytes) {
  Address address = 0;
  return reserve(bytes, DeviceOnly, address).ok() ? std::bit_cast<std::byte *>(address) : nullptr;
}

void GpuQueue::free(std::byte *memory) {
  if (memory)
    release(addressOf(memory), DeviceOnly);
}

Status GpuQueue::replace(Range &memory, uint64_t bytes, Visibility visibility) {
  TENSMITH_TRY(wait());
  if (Address old = std::exchange(memory, {}).address)
    release(old, visibility);
  TENSMITH_TRY(reserve(bytes, visibility, memory.address));
  memory.bytes = bytes;
  return {};
}

// The scalars are the constants, each buffer's size, and for a grid its other two counts.
Status GpuQueue::launch(const Launch &launch) {
  const schema::EntryPoint &entry = *shaders.entry_points()->Get(launch.kernel);
  size_t count = launch.buffers.size();
  if (count + entry.has_scratch() != entry.writes()->size() ||
      launch.scalars.size() != entry.constant_count() + count + 2 * size_t{entry.has_grid()})
    return Status::error(TENSMITH_INVALID_MODULE, "a launch does not match its shader");
  if (entry.has_scratch() && (!scratch.address || launch.scratchBytes > scratch.bytes))
    TENSMITH_TRY(replace(scratch, launch.scratchBytes + launch.scratchBytes / 2, DeviceOnly));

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
    TENSMITH_TRY(bindings.append({n < count ? addressOf(launch.buffers[n]) : scratch.address,
                                  roundUp(std::max<int64_t>(bytes, 1), sizeof(uint32_t)),
                                  entry.writes()->Get(n)}));
  }
  int64_t grid[] = {launch.tasks, 1, 1};
  if (entry.has_grid())
    std::ranges::copy(launch.scalars.last(2), grid + 1);
  TENSMITH_TRY(fit(launch.kernel, bindings, grid));
  if (std::ranges::count(grid, 0) > 0)
    return {};
  Command command{Command::Launch, launch.kernel};
  std::ranges::copy(grid, command.grid);
  TENSMITH_TRY(pending.add(command, bindings, constants));
  return pending.commands.size() < kMostCommands ? Status() : wait();
}

Status GpuQueue::runTimed(const Launch &work) {
  TENSMITH_TRY(pending.add({Command::Timestamp, 0}));
  TENSMITH_TRY(launch(work));
  TENSMITH_TRY(pending.add({Command::Timestamp, 1}));
  return wait();
}

Status GpuQueue::addCopy(Command::Kind kind, Address target, Address source, size_t bytes) {
  const Range ranges[] = {{target, bytes, true}, {source, bytes, false}};
  return pending.add({kind}, ranges);
}

Status GpuQueue::copy(void *target, const void *source, size_t bytes) {
  return addCopy(Command::Copy, addressOf(target), addressOf(source), bytes);
}

Status GpuQueue::clear(std::byte *memory, size_t bytes) {
  Range range{addressOf(memory), roundUp(bytes, sizeof(uint32_t)), true};
  return pending.add({Command::Clear}, {&range, 1});
}

Status GpuQueue::reserveTransfer(size_t wanted, Range &taken) {
  // It grows until a whole call fits, and so takes one submission.
  if (uint64_t needed = transferredBytes + wanted; needed > transfers.bytes) {
    uint64_t bytes = std::bit_ceil(std::clamp(needed, kLeastTransferBytes, kMostTransferBytes));
    TENSMITH_TRY(bytes > transfers.bytes ? replace(transfers, bytes, HostToo) : wait());
  }
  taken = {transfers.address + transferredBytes, std::min<uint64_t>(wanted, transfers.bytes)};
  transferredBytes += roundUp(taken.bytes, kBindingAlignment);
  return {};
}

Status GpuQueue::upload(void *target, const void *source, size_t bytes) {
  Range part{};
  for (size_t done = 0; done < bytes; done += part.bytes) {
    TENSMITH_TRY(reserveTransfer(std::min(bytes - done, pieceBytes), part));
    std::memcpy(hostViewOf(part.address), static_cast<const std::byte *>(source) + done,
                part.bytes);
    TENSMITH_TRY(addCopy(Command::Upload, addressOf(target) + done, part.address, part.bytes));
    if (pieceBytes != SIZE_MAX)
      TENSMITH_TRY(submitPending());
  }
  return {};
}

Status GpuQueue::download(void *target, const void *source, size_t bytes) {
  Range part{};
  for (size_t done = 0; done < bytes; done += part.bytes) {
    TENSMITH_TRY(reserveTransfer(bytes - done, part));
    TENSMITH_TRY(addCopy(Command::Download, part.address, addressOf(source) + done, part.bytes));
    TENSMITH_TRY(downloads.append(
        {static_cast<std::byte *>(target) + done, hostViewOf(part.address), part.bytes}));
  }
  return {};
}

Status GpuQueue::mirror(Buffer &buffer) {
  std::scoped_lock lock(mirrors.mutex);
  TENSMITH_TRY(mirrored.reserve(mirrored.size() + 1));
  Mirrors::Entry *entry = std::ranges::find_if(mirrors.entries, [&](const Mirrors::Entry &other) {
    return other.host.data == buffer.data && other.host.bytes == buffer.bytes;
  });
  if (entry == mirrors.entries.end()) {
    Address address = 0;
    TENSMITH_TRY(reserve(buffer.bytes, DeviceOnly, address));
    // Another queue may use it as soon as it is listed.
    Status sent = upload(std::bit_cast<void *>(address), buffer.data, buffer.bytes),
           waited = wait();
    Status status = !sent.ok()     ? std::move(sent)
                    : !waited.ok() ? std::move(waited)
                                   : mirrors.entries.append({buffer, address, 0});
    if (!status.ok()) {
      release(address, DeviceOnly);
      return status;
    }
    entry = mirrors.entries.end() - 1;
  }
  ++entry->users;
  buffer.data = std::bit_cast<std::byte *>(entry->address);
  return mirrored.append(entry->address);
}

Status GpuQueue::submitPending() {
  isBusy = true;
  Status status = submit(pending);
  pending.clear();
  return status;
}

Status GpuQueue::wait() {
  Status submitted = pending.commands.size() == 0 ? Status() : submitPending();
  Status finished = std::exchange(isBusy, false) ? finish() : Status();
  if (submitted.ok() && finished.ok())
    for (const Download &download : downloads)
      std::memcpy(download.target, download.source, download.bytes);
  downloads.clear();
  transferredBytes = 0;
  return submitted.ok() ? std::move(finished) : std::move(submitted);
}

Status checkGrid(std::span<const int64_t, 3> grid, std::span<const uint32_t, 3> most) {
  for (int axis = 0; axis < 3; ++axis)
    if (grid[axis] < 0 || grid[axis] > most[axis])
      return Status::error(TENSMITH_UNSUPPORTED,
                           "it needs %" PRId64
                           " workgroups along axis %d, and the device allows %u",
                           grid[axis], axis, most[axis]);
  return {};
}

} // namespace tensmith::runtime
