#include "runtime/device/cpu/ThreadPool.h"

#include <gtest/gtest.h>

#include <latch>
#include <thread>

namespace tensmith::runtime {
namespace {

/// Calls `body(begin, end, worker)` for each chunk.
template <typename Body>
void runOn(ThreadPool &pool, int64_t tasks, Body body) {
  static std::byte scratch[16];
  auto kernel = [](void *const *buffers, const int64_t *, int64_t begin, int64_t end, void *own) {
    (*static_cast<Body *>(buffers[0]))(begin, end, static_cast<std::byte *>(own) - scratch);
  };
  void *buffers[] = {&body};
  pool.run({kernel, buffers, nullptr, tasks, scratch, 1});
}

void expectEachTaskRunsOnce(ThreadPool &pool, int64_t tasks) {
  std::vector<int> runs(tasks);
  runOn(pool, tasks, [&](int64_t begin, int64_t end, size_t) {
    EXPECT_LT(begin, end);
    for (int64_t task = begin; task < end; ++task)
      ++runs[task];
  });
  ASSERT_EQ(std::ranges::count(runs, 1), tasks);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (size_t workers : {1, 2, 3, 16}) {
    ThreadPool pool;
    ASSERT_TRUE(pool.start(workers).ok());
    for (int64_t round = 0; round < 3000; ++round)
      expectEachTaskRunsOnce(pool, round % 600);
  }
}

TEST(ThreadPool, CoversAHugeRange) {
  ThreadPool pool;
  ASSERT_TRUE(pool.start(3).ok());
  std::atomic<int64_t> covered = 0;
  runOn(pool, INT64_MAX, [&](int64_t begin, int64_t end, size_t) { covered += end - begin; });
  EXPECT_EQ(covered, INT64_MAX);
}

TEST(ThreadPool, WakesEveryWorkerAndGivesEachItsOwnScratch) {
  ThreadPool pool;
  ASSERT_TRUE(pool.start(4).ok());
  for (int round = 0; round < 20; ++round) {
    // Sweeps across the moment at which workers park.
    std::this_thread::sleep_for(std::chrono::microseconds(100 * round));
    std::latch everyone(4);
    std::array<int, 4> visits{};
    runOn(pool, 4, [&](int64_t, int64_t, size_t worker) {
      ++visits[worker];
      everyone.arrive_and_wait();
    });
    EXPECT_EQ(visits, (std::array{1, 1, 1, 1}));
  }
}

TEST(ThreadPool, StealsFromAWorkerThatIsStuck) {
  ThreadPool pool;
  ASSERT_TRUE(pool.start(2).ok());
  std::atomic<int64_t> done = 0;
  runOn(pool, 64, [&](int64_t begin, int64_t end, size_t worker) {
    while (worker == 1 && done + (end - begin) < 64)
      std::this_thread::yield();
    done += end - begin;
  });
  EXPECT_EQ(done, 64);
}

TEST(ThreadPool, RestartsItsWorkersAfterFork) {
  auto pool = std::make_unique<ThreadPool>();
  ASSERT_TRUE(pool->start(3).ok());
  auto inChild = [&] {
    alarm(20);
    std::latch everyone(3);
    runOn(*pool, 3, [&](int64_t, int64_t, size_t) { everyone.arrive_and_wait(); });
    expectEachTaskRunsOnce(*pool, 100);
    pool.reset();
    _exit(HasFailure());
  };
  EXPECT_EXIT(inChild(), testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace tensmith::runtime
