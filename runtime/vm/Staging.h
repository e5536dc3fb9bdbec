// Stand-ins for the host's buffers, on a device that cannot use those.
#pragma once

#include "runtime/vm/Workspaces.h"

namespace tensmith::runtime {

/// A call's `n`th stand-in is at the same address as the last call's, if it fits there, so a device
/// can replay what it recorded.
class Staging {
public:
  enum Direction : bool { In, Out };

  /// `queue` must outlive this.
  void initialize(Queue &owner) { queue = &owner; }

  /// Replaces a caller's buffer by its stand-in, which is filled from it now or copied to it at the
  /// end. One that the device can use as it is stays.
  Status stage(Buffer &buffer, Direction direction);
  /// Queues the copies to the host.
  Status sendResults();
  /// Call this once the queue is idle.
  void endCall();

private:
  struct Result {
    Buffer target;
    std::byte *standIn;
    bool isOnDevice;
  };

  Queue *queue = nullptr;
  Workspaces memory;
  size_t used = 0, slotCount = 0;
  Array<Result> results;
};

} // namespace tensmith::runtime
