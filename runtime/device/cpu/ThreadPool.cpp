#include "runtime/device/cpu/ThreadPool.h"

#include "runtime/base/Thread.h"
#include "runtime/device/cpu/UsableCores.h"

#include <cstring>
#include <sched.h>

namespace tensmith::runtime {
namespace {

/// Halving a share of 32 parts takes six calls of the kernel, and the last is 3% of the share.
constexpr int64_t kPartsPerWorker = 32;
/// A wait this long suggests that the thread waited for has no core, and could use ours.
constexpr int64_t kYieldAfterNs = 50'000;
/// Long enough to bridge the gap between one call and the next in a loop.
constexpr int64_t kParkAfterNs = 500'000;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Spins until `isDone()`, and returns true; or until `shouldGiveUp(waitedNs)`.
template <typename IsDone, typename ShouldGiveUp>
bool spinUntil(IsDone isDone, ShouldGiveUp shouldGiveUp) {
  constexpr int kSpinsPerClockRead = 128;
  for (int64_t startNs = 0;;) {
    for (int i = 0; i < kSpinsPerClockRead; ++i) {
      if (isDone())
        return true;
      relax();
    }
    int64_t now = nowNs();
    startNs = startNs ? startNs : now;
    if (shouldGiveUp(now - startNs))
      return false;
    if (now - startNs > kYieldAfterNs)
      sched_yield();
  }
}

} // namespace

struct ThreadPool::Registry {
  static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static inline ThreadPool *first = nullptr;

  static void lock() { pthread_mutex_lock(&mutex); }
  static void unlock() { pthread_mutex_unlock(&mutex); }
  static void repairChild() {
    for (ThreadPool *pool = first; pool; pool = pool->nextPool)
      pool->forgetThreads();
    unlock();
  }

  static void add(ThreadPool *pool) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_atfork(lock, unlock, repairChild); });
    lock();
    pool->nextPool = std::exchange(first, pool);
    unlock();
  }
  static void remove(ThreadPool *pool) {
    lock();
    ThreadPool **link = &first;
    while (*link && *link != pool)
      link = &(*link)->nextPool;
    if (*link)
      *link = pool->nextPool;
    unlock();
  }
};

Status createThreadPool(size_t threads, std::unique_ptr<Scheduler> &pool) {
  std::unique_ptr<ThreadPool> created;
  TENSMITH_TRY(make(created));
  // A thread with no core of its own could only take time, or quota, from those that have one.
  TENSMITH_TRY(created->start(std::min(threads ? threads : SIZE_MAX, usableCores())));
  pool = std::move(created);
  return {};
}

Status ThreadPool::start(size_t workerCount) {
  TENSMITH_TRY(workers.resize(workerCount));
  Registry::add(this);
  return startThreads();
}

/// A forked child has none of the threads, nor those that were in the middle of a job.
void ThreadPool::forgetThreads() {
  for (Worker &worker : workers)
    worker.share = Share();
  startedThreads = 0;
  holds = 0;
  busy = false;
  lacksThreads = true;
}

Status ThreadPool::startThreads() {
  size_t workerCount = workers.size();
  auto threadMain = [](void *argument) -> void * {
    auto *worker = static_cast<Worker *>(argument);
    worker->pool->serve(worker - worker->pool->workers.data());
    return nullptr;
  };
  for (; startedThreads + 1 < workerCount; ++startedThreads) {
    Worker &worker = workers[startedThreads + 1];
    worker.pool = this;
    if (int error = startThread(worker.thread, threadMain, &worker))
      return Status::error(TENSMITH_OUT_OF_RESOURCES, "cannot start %zu threads: %s", workerCount,
                           std::strerror(error));
  }
  return {};
}

ThreadPool::~ThreadPool() {
  Registry::remove(this);
  stopping = true;
  wakeParked();
  for (size_t i = 1; i <= startedThreads; ++i)
    pthread_join(workers[i].thread, nullptr);
}

void ThreadPool::run(const CpuJob &job) {
  if (busy.exchange(true, std::memory_order_acquire))
    return job.run(0, job.tasks, 0);
  // Should threads be short, the job still finishes: the caller steals the shares that are left.
  if (std::exchange(lacksThreads, false)) [[unlikely]]
    (void)startThreads();

  size_t count = workers.size();
  current = job;
  parts = std::min<int64_t>(job.tasks, kPartsPerWorker * count);
  unfinishedParts.store(parts, std::memory_order_relaxed);
  // Rounding up favours the caller, who starts first.
  auto boundary = [&](size_t i) -> uint32_t { return (i * parts + count - 1) / count; };
  for (size_t i = 0; i < count; ++i)
    workers[i].share.store({boundary(i), boundary(i + 1)}, std::memory_order_release);
  // Pairs with the fence in awaitShare: a worker that is parking sees its share, or is seen here.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (anyParked.load(std::memory_order_relaxed) && anyParked.exchange(false))
    wakeParked();

  work(0);
  spinUntil([&] { return unfinishedParts.load(std::memory_order_acquire) == 0; },
            [](int64_t) { return false; });
  busy.store(false, std::memory_order_release);
}

void ThreadPool::wakeParked() {
  ++wakeUps;
  wakeUps.notify_all();
}

void ThreadPool::serve(size_t self) {
  while (awaitShare(workers[self]))
    work(self);
}

/// Returns false when the pool stops.
bool ThreadPool::awaitShare(const Worker &worker) {
  auto isDealt = [&] { return worker.share.load(std::memory_order_relaxed).size() != 0; };
  int64_t heldAtNs = 0;
  auto shouldPark = [&](int64_t waitedNs) {
    if (holds.load(std::memory_order_relaxed))
      heldAtNs = waitedNs;
    return waitedNs - heldAtNs > kParkAfterNs || stopping;
  };
  if (spinUntil(isDealt, shouldPark))
    return true;

  uint32_t seen = wakeUps;
  anyParked = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!stopping && !isDealt())
    wakeUps.wait(seen);
  return !stopping;
}

void ThreadPool::work(size_t self) {
  for (size_t i = 0; i < workers.size(); ++i)
    drain((self + i) % workers.size(), self);
}

/// Claims and runs parts of `owner`'s share until none is left.
void ThreadPool::drain(size_t owner, size_t self) {
  auto firstTaskOf = [&](int64_t part) {
    return part * (current.tasks / parts) + part * (current.tasks % parts) / parts;
  };
  std::atomic<Share> &share = workers[owner].share;
  uint32_t finished = 0;
  for (Share seen = share.load(std::memory_order_relaxed); seen.size() != 0;) {
    uint32_t size = std::max(seen.size() / 2, 1u);
    uint32_t middle = owner == self ? seen.begin + size : seen.end - size;
    Share front{seen.begin, middle}, back{middle, seen.end};
    auto [claim, rest] = owner == self ? std::pair(front, back) : std::pair(back, front);
    if (!share.compare_exchange_weak(seen, rest, std::memory_order_acquire,
                                     std::memory_order_relaxed))
      continue;
    current.run(firstTaskOf(claim.begin), firstTaskOf(claim.end), self);
    finished += size;
    seen = share.load(std::memory_order_relaxed);
  }
  if (finished)
    unfinishedParts.fetch_sub(finished, std::memory_order_release);
}

} // namespace tensmith::runtime
