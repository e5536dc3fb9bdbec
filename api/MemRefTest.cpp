// The descriptors, against those of MLIR's own CRunnerUtils.h.
#include "tensmith/memref.h"

#include "mlir/ExecutionEngine/CRunnerUtils.h"

#include <gmock/gmock.h>

#include <complex>
#include <sys/mman.h>

namespace {

using tensmith::MemRef, tensmith::OwningMemRef;

template <typename T, size_t kRank>
constexpr bool matchesUpstream() {
  using Ours = MemRef<T, kRank>;
  using Theirs = StridedMemRefType<T, kRank>;
  bool matches = sizeof(Ours) == sizeof(Theirs) && sizeof(Ours) == 24 + 16 * kRank &&
                 offsetof(Ours, allocated) == offsetof(Theirs, basePtr) &&
                 offsetof(Ours, aligned) == offsetof(Theirs, data) &&
                 offsetof(Ours, offset) == offsetof(Theirs, offset);
  if constexpr (kRank > 0)
    matches &= offsetof(Ours, sizes) == offsetof(Theirs, sizes) &&
               offsetof(Ours, strides) == offsetof(Theirs, strides);
  return matches;
}

static_assert(sizeof(tensmith::Vector<float, 2, 3>) == sizeof(::Vector<float, 2, 3>));
static_assert(offsetof(tensmith::UnrankedMemRef<float>, descriptor) ==
              offsetof(UnrankedMemRefType<float>, descriptor));

template <typename T>
class EachElement : public testing::Test {};
using Elements = testing::Types<bool, int8_t, uint16_t, int32_t, int64_t, tensmith::F16,
                                tensmith::BF16, float, double, std::complex<double>,
                                tensmith::Vector<float, 3>, tensmith::Vector<double, 2, 16>>;
TYPED_TEST_SUITE(EachElement, Elements);

TYPED_TEST(EachElement, IsWhereUpstreamLooksForIt) {
  using T = TypeParam;
  static_assert(matchesUpstream<T, 0>() && matchesUpstream<T, 1>() && matchesUpstream<T, 5>());
  auto filled = [](int64_t byte) {
    std::array<unsigned char, sizeof(T)> bytes;
    bytes.fill(std::is_same_v<T, bool> ? byte % 2 : byte);
    return std::bit_cast<T>(bytes);
  };
  OwningMemRef<T, 3> ours({2, 3, 5}, [&](auto i) { return filled(i[0] * 15 + i[1] * 5 + i[2]); });
  EXPECT_EQ(reinterpret_cast<uintptr_t>(ours.aligned) % std::max<size_t>(64, alignof(T)), 0u);

  DynamicMemRefType<T> theirs(std::bit_cast<UnrankedMemRefType<T>>(unranked(ours)));
  int64_t count = 0;
  for (T &element : theirs) {
    EXPECT_EQ(&element, &ours(count / 15, count / 5 % 3, count % 5));
    T expected = filled(count++);
    EXPECT_EQ(*reinterpret_cast<char *>(&element), *reinterpret_cast<char *>(&expected));
  }
  EXPECT_EQ(count, 30);
}

TEST(OwningMemRef, RankZeroAndEmptyShapes) {
  EXPECT_EQ((OwningMemRef<int, 0>({}, [](auto) { return 7; })()), 7);
  EXPECT_EQ((OwningMemRef<int, 1>({3})(2)), 0);
  OwningMemRef<int, 2> empty({3, 0}, [](auto) -> int { throw std::logic_error("no element"); });
  EXPECT_THAT(empty.sizes, testing::ElementsAre(3, 0));
}

TEST(OwningMemRef, UsesItsAllocatorOnce) {
  std::vector<void *> given, freed;
  tensmith::MemRefAllocator odd{
      [&](size_t bytes) { return given.emplace_back(std::next(new char[bytes + 8], 8)); },
      [&](void *memory) { delete[] (static_cast<char *>(freed.emplace_back(memory)) - 8); }, 4096};
  {
    OwningMemRef<double, 1> first({100}, [](auto i) { return double(i[0]); }, odd), second({1});
    second = std::move(first);
    EXPECT_EQ(second(99), 99);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(second.aligned) % 4096, 0u);
  }
  auto refuse = [](auto) -> double { throw std::logic_error("refused"); };
  EXPECT_THROW((OwningMemRef<double, 1>({1}, refuse, odd)), std::logic_error);
  EXPECT_EQ(given.size(), 2u);
  EXPECT_EQ(freed, given);
}

TEST(OwningMemRef, SizesPass32Bits) {
  size_t mapped = 0;
  tensmith::MemRefAllocator sparse{[&](size_t bytes) {
                                     return mmap(nullptr, mapped = bytes, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                                                 0);
                                   },
                                   [&](void *memory) { munmap(memory, mapped); }};
  constexpr int64_t kColumns = (int64_t{1} << 32) + 1;
  OwningMemRef<int8_t, 2> large({2, kColumns}, {}, sparse);
  large(1, kColumns - 1) = 5;
  EXPECT_EQ(large.aligned[2 * kColumns - 1], 5);
}

TEST(OwningMemRef, RefusesTheImpossible) {
  using Matrix = OwningMemRef<float, 2>;
  EXPECT_THROW(Matrix({-1, 2}), tensmith::Error);
  EXPECT_THROW(Matrix({int64_t{1} << 32, int64_t{1} << 32}), tensmith::Error);
  EXPECT_THROW(Matrix({int64_t{1} << 31, int64_t{1} << 31}), tensmith::Error);
  EXPECT_THROW(Matrix({1, 1}, {}, {.alignment = 48}), tensmith::Error);
  EXPECT_THROW(Matrix({1, 1}, {}, {.allocate = [](size_t) { return nullptr; }}), std::bad_alloc);
}

} // namespace
