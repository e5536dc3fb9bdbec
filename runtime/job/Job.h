// This process as a rank of an MPI job, from the first context that needs it until the exit.
#pragma once

#include "runtime/job/Mpi.h"

#include <atomic>
#include <mutex>
#include <pthread.h>
#include <sys/types.h>

namespace tensmith::runtime {

class Job {
public:
  /// Starts MPI, unless this or the application has.
  static Status join(Job *&job);

  /// Notes that something begins which every rank must do too: making a context, or a call. If
  /// another rank exits without doing it, the job is ended.
  Status beginStep();
  /// False in a forked child, and once MPI has been finalized.
  bool isActive() const;
  /// Prints the cause, and ends every rank. The others may be waiting for this one, or be reading
  /// its memory, so there is no way back to the caller.
  [[noreturn]] void abort(const char *cause) const;

  /// A new communicator of the ranks that give the same `group`, in the order of `position`.
  Mpi::Handle split(int group, int position) const;

  Mpi mpi;
  int rank = 0, rankCount = 1;
  /// All ranks, apart from the application's own messages. It is used under `setupMutex`.
  Mpi::Handle everyone = 0;
  std::mutex setupMutex;
  /// Reductions that MPI lacks.
  Mpi::Handle sumF16 = 0, sumBF16 = 0;

private:
  Status start();
  void watchPreviousRank();
  void leave();

  pid_t process = 0;
  pthread_t watcher{};
  std::atomic<uint64_t> steps = 0;
  std::atomic<bool> isLeaving = false;
};

} // namespace tensmith::runtime
