#include "runtime/job/Job.h"

#include "runtime/base/Half.h"
#include "runtime/base/Thread.h"
#include "runtime/job/Launcher.h"

#include <cstdlib>
#include <unistd.h>

namespace tensmith::runtime {
namespace {

constexpr int kManyThreads = 3;

uint32_t fromBFloat(uint32_t bits) { return bits << 16; }
/// A sum of two bf16 is no NaN that rounding could carry out of.
uint32_t toBFloat(uint32_t bits) { return (bits + 0x7fff + (bits >> 16 & 1)) >> 16; }

template <auto widen, auto narrow>
void addNarrowFloats(void *in, void *inOut, int *count, void *) {
  auto *terms = static_cast<uint16_t *>(in), *sums = static_cast<uint16_t *>(inOut);
  for (int n = 0; n < *count; ++n)
    sums[n] = narrow(std::bit_cast<uint32_t>(std::bit_cast<float>(widen(terms[n])) +
                                             std::bit_cast<float>(widen(sums[n]))));
}

Job &theJob() {
  static Job job;
  return job;
}

} // namespace

Status Job::join(Job *&job) {
  job = &theJob();
  std::scoped_lock lock(job->setupMutex);
  return job->process ? Status() : job->start();
}

Status Job::start() {
  TENSMITH_TRY(mpi.open());
  int wasStarted = 0, hasEnded = 0, threads = 0;
  mpi.isInitialized(&wasStarted);
  mpi.isFinalized(&hasEnded);
  if (hasEnded)
    return Status::error(TENSMITH_UNSUPPORTED, "MPI has been finalized");
  if (wasStarted)
    mpi.queryThreads(&threads);
  else
    mpi.initialize(nullptr, nullptr, kManyThreads, &threads);
  if (threads < kManyThreads)
    return Status::error(TENSMITH_UNSUPPORTED, "MPI must be started with MPI_THREAD_MULTIPLE");
  mpi.rankIn(mpi.world, &rank);
  mpi.sizeOf(mpi.world, &rankCount);
  // Files have been chosen by the launcher's word.
  if (rank != launchedRank().value_or(0))
    return Status::error(TENSMITH_UNSUPPORTED,
                         "MPI calls this rank %d, and the launcher does not; use the mpirun of "
                         "this MPI library, or set TENSMITH_MPI_LIBRARY",
                         rank);
  mpi.split(mpi.world, 0, rank, &everyone);
  mpi.setErrorHandler(everyone, mpi.errorsAreFatal);
  mpi.createOperation(addNarrowFloats<fromHalf, toHalf>, true, &sumF16);
  mpi.createOperation(addNarrowFloats<fromBFloat, toBFloat>, true, &sumBF16);

  auto watch = [](void *) -> void * { return theJob().watchPreviousRank(), nullptr; };
  if (startThread(watcher, watch, nullptr) != 0)
    abort("cannot start a thread");
  process = getpid();

  // Whoever finalizes MPI, it first deletes this attribute.
  int key = 0;
  auto neverCopy = [](Mpi::Handle, int, void *, void *, void *, int *keeps) { return *keeps = 0; };
  auto onDelete = [](Mpi::Handle, int, void *, void *) { return theJob().leave(), 0; };
  mpi.createKey(neverCopy, onDelete, &key, nullptr);
  mpi.setAttribute(mpi.self, key, nullptr);
  if (!wasStarted)
    std::atexit([] {
      if (theJob().isActive())
        theJob().mpi.finalize();
    });
  return {};
}

bool Job::isActive() const { return process == getpid() && !isLeaving; }

Status Job::beginStep() {
  if (!isActive())
    return Status::error(TENSMITH_UNSUPPORTED, "%s",
                         isLeaving ? "MPI has been finalized"
                                   : "a forked process is not a rank of its parent's job");
  ++steps;
  return {};
}

void Job::abort(const char *cause) const {
  std::fflush(stdout);
  std::fprintf(stderr, "error: rank %d: %s\n", rank, cause);
  mpi.abort(mpi.world, 1);
  _exit(1);
}

Mpi::Handle Job::split(int group, int position) const {
  Mpi::Handle communicator = 0;
  mpi.split(everyone, group, position, &communicator);
  return communicator;
}

// The launcher ends a job in which a rank dies, but a rank that exits in good order would wait in
// MPI_Finalize for others that wait for it. So it tells the next how many steps it took. If any
// counts differ, some rank takes more than the one before it.
void Job::watchPreviousRank() {
  constexpr useconds_t kPauseMicroseconds = 20'000;
  int previous = (rank + rankCount - 1) % rankCount;
  uint64_t stepsOfPrevious = 0;
  Mpi::Handle request = 0;
  mpi.receive(&stepsOfPrevious, 1, mpi.u64, previous, 0, everyone, &request);
  for (bool hasLeft = false;; usleep(kPauseMicroseconds)) {
    bool isLast = isLeaving;
    hasLeft = hasLeft || mpi.isDone(request);
    if (hasLeft && steps > stepsOfPrevious) {
      Message cause;
      cause.append("rank %d has exited without making the same calls", previous);
      abort(cause.str());
    }
    if (hasLeft && isLast)
      return;
  }
}

void Job::leave() {
  isLeaving = true;
  uint64_t taken = steps;
  Mpi::Handle request = 0;
  mpi.send(&taken, 1, mpi.u64, (rank + 1) % rankCount, 0, everyone, &request);
  mpi.wait(&request, mpi.noStatus);
  pthread_join(watcher, nullptr);
}

} // namespace tensmith::runtime
