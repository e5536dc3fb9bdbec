#include "runtime/base/Arena.h"

#include "runtime/base/Memory.h"

#include <gtest/gtest.h>

#include <random>

namespace tensmith::runtime {
namespace {

TEST(Arena, HoldsTheSumOfFootprintsAtAnyAlignment) {
  constexpr size_t kSizes[] = {0, 1, 56, 57, 64, 1000};
  size_t total = kBufferAlignment;
  for (size_t bytes : kSizes)
    total += Arena::footprint(bytes);
  std::vector<std::byte> memory(total + kBufferAlignment);
  for (size_t skew = 0; skew < kBufferAlignment; ++skew) {
    Arena arena(std::span(memory).subspan(skew, total));
    for (size_t bytes : kSizes) {
      void *block = arena.allocate(bytes);
      EXPECT_TRUE(block && isAligned(block, kBufferAlignment));
    }
    EXPECT_EQ(arena.allocate(kBufferAlignment), nullptr);
    EXPECT_EQ(arena.allocate(SIZE_MAX), nullptr);
  }
  EXPECT_EQ(Arena().allocate(0), nullptr);
}

TEST(Arena, KeepsBlocksApartAndMergesFreedOnes) {
  std::vector<std::byte> memory(20000);
  Arena arena(memory);
  std::span<std::byte> blocks[16];
  std::mt19937 random;
  for (int step = 0; step < 20000; ++step) {
    size_t n = random() % std::size(blocks), bytes = random() % 2000;
    ASSERT_EQ(std::ranges::count(blocks[n], std::byte(n)), std::ssize(blocks[n]));
    Arena::free(blocks[n].data());
    auto *data = static_cast<std::byte *>(arena.allocate(bytes));
    blocks[n] = {data, data ? bytes : 0};
    std::ranges::fill(blocks[n], std::byte(n));
  }
  EXPECT_LE(arena.peak(), memory.size());
  for (std::span block : blocks)
    Arena::free(block.data());
  EXPECT_NE(arena.allocate(memory.size() - 3 * kBufferAlignment), nullptr);
}

} // namespace
} // namespace tensmith::runtime
