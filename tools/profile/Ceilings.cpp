#include "tools/profile/Ceilings.h"

#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <thread>
#include <vector>

namespace tensmith::tools {
namespace {

/// Enough independent sums to keep two multiply-add units busy, yet fit in 16 registers.
constexpr size_t kChains = 12;
constexpr size_t kSteps = 4'000'000;
/// One stream of addresses does not keep all of a core's memory requests in flight.
constexpr size_t kStreams = 4;

template <size_t Lanes>
struct Loops {
  using Vector [[gnu::vector_size(Lanes * sizeof(float)), gnu::aligned(sizeof(float))]] = float;

  template <size_t Count>
  [[gnu::always_inline]] static float total(const Vector (&sums)[Count]) {
    Vector all{};
#pragma GCC unroll 16
    for (size_t i = 0; i < Count; ++i)
      all += sums[i];
    float result = 0;
    for (size_t lane = 0; lane < Lanes; ++lane)
      result += all[lane];
    return result;
  }

  [[gnu::always_inline]] static float multiplyAdd(float factor) {
    Vector sums[kChains];
#pragma GCC unroll 16
    for (size_t i = 0; i < kChains; ++i)
      sums[i] = Vector{} + float(i);
    for (size_t step = 0; step < kSteps; ++step)
#pragma GCC unroll 16
      for (size_t i = 0; i < kChains; ++i)
        sums[i] = sums[i] * factor + factor;
    return total(sums);
  }

  [[gnu::always_inline]] static float read(std::span<const float> data) {
    Vector sums[kStreams] = {};
    size_t streamLength = data.size() / kStreams;
    for (size_t offset = 0; offset + Lanes <= streamLength; offset += Lanes)
#pragma GCC unroll 16
      for (size_t i = 0; i < kStreams; ++i)
        sums[i] += *reinterpret_cast<const Vector *>(&data[i * streamLength + offset]);
    return total(sums);
  }
};

struct VectorUnit {
  std::string_view name;
  size_t lanes;
  float (*multiplyAdd)(float);
  float (*read)(std::span<const float>);
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] float multiplyAdd512(float x) { return Loops<16>::multiplyAdd(x); }
[[gnu::target("avx512f")]] float read512(std::span<const float> x) { return Loops<16>::read(x); }
[[gnu::target("avx2,fma")]] float multiplyAdd256(float x) { return Loops<8>::multiplyAdd(x); }
[[gnu::target("avx2,fma")]] float read256(std::span<const float> x) { return Loops<8>::read(x); }
#endif

VectorUnit widestVectorUnit([[maybe_unused]] size_t maxLanes) {
#ifdef __x86_64__
  if (maxLanes >= 16 && __builtin_cpu_supports("avx512f"))
    return {"AVX-512", 16, multiplyAdd512, read512};
  if (maxLanes >= 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return {"AVX2", 8, multiplyAdd256, read256};
#endif
  return {"128-bit", 4, Loops<4>::multiplyAdd, Loops<4>::read};
}

/// The least time in which all threads, started together, finish `work(thread)`.
double bestSeconds(size_t threads, const std::function<float(size_t)> &work) {
  constexpr int kRounds = 10;
  using Clock = std::chrono::steady_clock;
  std::vector<Clock::time_point> marks;
  marks.reserve(kRounds + 1);
  std::barrier meet(threads, [&]() noexcept { marks.push_back(Clock::now()); });
  {
    std::vector<std::jthread> workers;
    for (size_t thread = 0; thread < threads; ++thread)
      workers.emplace_back([&, thread] {
        meet.arrive_and_wait();
        for (int round = 0; round < kRounds; ++round) {
          [[maybe_unused]] volatile float used = work(thread);
          meet.arrive_and_wait();
        }
      });
  }
  Clock::duration best = Clock::duration::max();
  for (int round = 0; round < kRounds; ++round)
    best = std::min(best, marks[round + 1] - marks[round]);
  return std::chrono::duration<double>(best).count();
}

size_t bytesBeyondCache() {
  constexpr long kMiB = 1 << 20;
  return std::clamp(4 * ::sysconf(_SC_LEVEL3_CACHE_SIZE), 128 * kMiB, 1024 * kMiB);
}

} // namespace

Ceilings measureCeilings(size_t threads, size_t maxLanes) {
  VectorUnit unit = widestVectorUnit(maxLanes);
  double flops = 2.0 * double(kSteps * kChains * unit.lanes * threads);
  double computeSeconds = bestSeconds(threads, [&](size_t) {
    volatile float opaque = 0.5f;
    return unit.multiplyAdd(opaque);
  });

  size_t share = bytesBeyondCache() / sizeof(float) / threads;
  std::vector<float> data(share * threads, 1.0f);
  double readSeconds = bestSeconds(
      threads, [&](size_t thread) { return unit.read({data.data() + thread * share, share}); });

  return {threads, unit.name, 1e-9 * flops / computeSeconds,
          1e-9 * double(data.size() * sizeof(float)) / readSeconds};
}

} // namespace tensmith::tools
