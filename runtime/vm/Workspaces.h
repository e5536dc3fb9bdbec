// The temporary memory that a context keeps from call to call.
#pragma once

#include "runtime/base/Memory.h"
#include "runtime/device/Device.h"

namespace tensmith::runtime {

/// One allocation for each slot, which only grows.
class Workspaces {
public:
  ~Workspaces();

  /// `queue` and any `budget` must outlive this. Calling it again adds slots.
  Status initialize(Queue &queue, size_t slotCount, Budget *budget = nullptr);

  /// Growing a slot discards its contents.
  Status get(size_t slot, int64_t bytes, Buffer &buffer);
  /// The same, but new memory is zeroed.
  Status getZeroed(size_t slot, int64_t bytes, Buffer &buffer);

  /// Call this once the queue is idle and the call's registers are dead.
  void endCall();

private:
  struct Slot {
    Buffer memory;
    bool usedInCall = false;
  };

  Status grow(Slot &slot, size_t bytes);
  void free(const Buffer &memory);

  Queue *queue = nullptr;
  Budget *budget = nullptr;
  Array<Slot> slots;
  /// Outgrown during this call. Queued launches and registers may still point into them.
  Array<Buffer> retired;
};

} // namespace tensmith::runtime
