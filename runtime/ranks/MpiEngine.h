// Collectives by MPI: in place on the host's memory, and through the host for a GPU.
#pragma once

#include "runtime/job/Engine.h"

namespace tensmith::runtime {

class MpiEngine final : public Engine {
public:
  MpiEngine(const Job &job, Queue &queue);

  Status start(const Route &route, std::span<const tensmith_tensor> inputs,
               std::span<const tensmith_output> outputs) override;
  Status finishOldest() override;

  /// MPI moves data only while it is being called.
  void progress();
  /// At the end of a call.
  void finishSends();

private:
  struct Transfer {
    /// Zero once it is done.
    Mpi::Handle requests[2] = {};
    /// Used where MPI cannot work on the tensors as they lie.
    Array<std::byte> sent, received;
    Array<std::span<std::byte>> destinations;
  };

  /// In order, and kept from call to call for their memory.
  struct Transfers {
    Status add(Transfer *&transfer);
    std::span<Transfer> unfinished() const { return {all.data() + first, end - first}; }

    Array<Transfer> all;
    size_t first = 0, end = 0;
  };

  void post(const Route &route, tensmith_type type, const void *sent, int sentCount, void *received,
            int receivedCount, Mpi::Handle *requests) const;
  Transfer &finishOldestOf(Transfers &list) const;
  /// Gives up the copies that have been received.
  void retireSends();

  const Job &job;
  const Mpi &mpi;
  Queue &queue;
  Transfers transfers, sends;
};

} // namespace tensmith::runtime
