// What moves one context's tensors between ranks.
#pragma once

#include "format/Collective.h"
#include "runtime/job/Mpi.h"

#include "runtime/base/Memory.h"

#include <span>

namespace tensmith::runtime {

class Job;
class Queue;

/// The group that this rank is in, of one way to divide the ranks.
struct Team {
  std::string_view groups;
  /// Among the context's teams.
  size_t index = 0;
  /// A rank that is in no group is alone in a team.
  int position = 0, size = 1;
  /// Zero in a process that runs without MPI.
  Mpi::Handle communicator = 0;
};

/// An import, as it concerns this rank.
struct Route : Collective {
  const Team *team = nullptr;
  /// Positions in the team, or -1: of the ranks that it is paired with, or of a broadcast's root.
  int source = -1, target = -1;
};

inline size_t elementCountOf(const tensmith_tensor &tensor) {
  size_t count = 1;
  for (int64_t size : std::span(tensor.dims, tensor.rank))
    count *= size;
  return count;
}

/// Tensors are in the queue's memory, and their sizes have been checked.
class Engine : public Allocated {
public:
  virtual ~Engine() = default;

  /// Follows the queue's work so far, and runs beside what comes next.
  virtual Status start(const Route &route, std::span<const tensmith_tensor> inputs,
                       std::span<const tensmith_output> outputs) = 0;
  /// Makes the queue's later work follow the oldest unfinished `start`. A Send needs none.
  virtual Status finishOldest() = 0;
};

} // namespace tensmith::runtime
