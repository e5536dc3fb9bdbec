// Shares the tasks of a launch among threads, at a cost of a few cache misses.
//
// The caller is worker 0. A launch is cut into parts, and each worker is dealt a contiguous share
// of them. It claims half of what is left of its share at a time, from the front; then it steals
// from the back of the others'. So a worker makes long runs over neighbouring data, all finish
// within about a part of each other, and nobody waits for a worker that has claimed nothing.
#pragma once

#include "runtime/device/cpu/Scheduler.h"

#include <atomic>
#include <pthread.h>

namespace tensmith::runtime {

class ThreadPool final : public Scheduler {
public:
  ~ThreadPool() override;

  /// Starts `workerCount - 1` threads. Call it once.
  Status start(size_t workerCount);
  size_t workerCount() const override { return workers.size(); }

  /// A thread that finds the pool busy with another's job runs its own alone.
  void run(const CpuJob &job) override;

  /// Idle workers do not park while the pool is held.
  void hold() override { holds.fetch_add(1, std::memory_order_relaxed); }
  void release() override { holds.fetch_sub(1, std::memory_order_relaxed); }

private:
  static constexpr size_t kCacheLine = 64;

  /// The parts [begin, end).
  struct alignas(8) Share {
    uint32_t begin = 0;
    uint32_t end = 0;
    uint32_t size() const { return end - begin; }
  };

  struct alignas(kCacheLine) Worker {
    Worker() = default;
    /// Only for Array's sake: workers never move once they exist.
    Worker(Worker &&) noexcept {}

    /// What nobody has claimed yet. An idle worker spins on it.
    std::atomic<Share> share;
    ThreadPool *pool = nullptr;
    pthread_t thread{};
  };

  /// Lists every pool, for a forked child to repair.
  struct Registry;

  Status startThreads();
  void forgetThreads();
  void serve(size_t self);
  bool awaitShare(const Worker &worker);
  void work(size_t self);
  void drain(size_t owner, size_t self);
  void wakeParked();

  Array<Worker> workers;
  size_t startedThreads = 0;
  /// In a forked child, until its first job.
  bool lacksThreads = false;
  ThreadPool *nextPool = nullptr;
  std::atomic<bool> stopping = false;

  // A worker reads these only while it has a claim, and the job cannot end until it is done with
  // that. So one that comes late, even by many jobs, never sees a stale one.
  alignas(kCacheLine) CpuJob current{};
  uint32_t parts = 0;

  alignas(kCacheLine) std::atomic<uint32_t> unfinishedParts = 0;
  alignas(kCacheLine) std::atomic<uint32_t> holds = 0;
  // These two are words, since GCC needs a library to exchange a byte on RISC-V.
  alignas(kCacheLine) std::atomic<uint32_t> busy = false;
  std::atomic<uint32_t> anyParked = false;
  std::atomic<uint32_t> wakeUps = 0;
};

} // namespace tensmith::runtime
