// What the queues of all GPUs share. Work is only listed until something must be waited for.
#pragma once

#include "format/Shaders_generated.h"
#include "runtime/device/CommandList.h"
#include "runtime/device/Device.h"

#include <mutex>

namespace tensmith::runtime {

/// A device's copies of weights, by where the host has them.
struct Mirrors {
  struct Entry {
    Buffer host;
    Address address;
    size_t users;
  };
  std::mutex mutex;
  Array<Entry> entries;
};

/// Verifies what every device needs of a variant's executable, and then each entry's own fields.
Status findShaders(const schema::Variant &variant,
                   bool (*isWellFormed)(const schema::Shader &, const schema::EntryPoint &),
                   const schema::Shaders *&shaders);

Status checkGrid(std::span<const int64_t, 3> grid, std::span<const uint32_t, 3> most);

class GpuQueue : public Queue {
public:
  std::byte *allocate(size_t bytes) final;
  void free(std::byte *memory) final;
  Status launch(const Launch &launch) final;
  Status copy(void *target, const void *source, size_t bytes) final;
  Status wait() final;

  bool sharesHostMemory() const final { return false; }
  Status upload(void *target, const void *source, size_t bytes) final;
  Status download(void *target, const void *source, size_t bytes) final;
  Status clear(std::byte *memory, size_t bytes) final;
  Status mirror(Buffer &buffer) final;

protected:
  /// If `pieceBytes` is given, each such piece of an upload is submitted while the next is staged.
  GpuQueue(const schema::Variant &variant, Mirrors &mirrors, size_t pieceBytes = SIZE_MAX);
  /// For the destructor of a derived class.
  void releaseAll();
  /// Runs a launch between timestamps 0 and 1.
  Status runTimed(const Launch &launch);
  Status submitPending();

  virtual Status reserve(uint64_t bytes, Visibility visibility, Address &address) = 0;
  virtual void release(Address address, Visibility visibility) = 0;
  virtual std::byte *hostViewOf(Address address) = 0;
  /// Lays numbered workgroups out in `grid`, and checks the launch against the device's limits.
  virtual Status fit(uint32_t kernel, std::span<const Range> bindings,
                     std::span<int64_t, 3> grid) = 0;
  virtual Status submit(const CommandList &list) = 0;
  /// Waits for what was submitted.
  virtual Status finish() = 0;

  const schema::Shaders &shaders;

private:
  struct Download {
    void *target;
    const std::byte *source;
    size_t bytes;
  };

  Status replace(Range &memory, uint64_t bytes, Visibility visibility);
  /// Takes up to `wanted` bytes of the memory that both sides see.
  Status reserveTransfer(size_t wanted, Range &taken);
  Status addCopy(Command::Kind kind, Address target, Address source, size_t bytes);

  Mirrors &mirrors;
  size_t pieceBytes;
  CommandList pending;
  bool isBusy = false;
  Array<Download> downloads;
  Range scratch{}, transfers{};
  uint64_t transferredBytes = 0;
  Array<Address> mirrored;
  // Of the launch at hand.
  Array<Range> bindings;
  Array<uint32_t> constants;
};

} // namespace tensmith::runtime
