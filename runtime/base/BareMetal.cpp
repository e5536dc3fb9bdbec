// Platform.h and Mapping.h for a machine with no operating system.

#include "runtime/base/Arena.h"
#include "runtime/base/Mapping.h"
#include "runtime/base/Memory.h"

#include <cstring>

namespace tensmith::runtime {
namespace {

constinit Arena arena;

} // namespace

void *allocateMemory(size_t bytes) { return arena.allocate(bytes); }
void freeMemory(void *memory) { Arena::free(memory); }

int64_t nowNs() { return 0; }

/// AArch64's code finds its data by pages of this size, wherever it runs.
size_t Mapping::pageBytes() { return 4096; }

Mapping::~Mapping() { freeMemory(allocation); }

Status Mapping::mapFile(const char *) {
  return Status::error(TENSMITH_UNSUPPORTED, "this runtime was built without files");
}

Status Mapping::mapZeros(size_t bytes) {
  size_t room = bytes + pageBytes();
  void *start = allocation = allocateMemory(room);
  if (!start)
    return outOfMemory(room);
  pages = {static_cast<std::byte *>(std::align(pageBytes(), bytes, start, room)), bytes};
  std::memset(pages.data(), 0, bytes);
  return {};
}

Status Mapping::seal([[maybe_unused]] std::span<std::byte> range, bool) {
  // Without an operating system, the compiler's builtin does nothing on the first two.
#if defined(__riscv)
  asm volatile(".insn i MISC_MEM, 1, x0, x0, 0" ::: "memory"); // fence.i, whatever -march says
#elif defined(__arm__)
  asm volatile("dsb; isb" ::: "memory");
#else
  auto *begin = reinterpret_cast<char *>(range.data());
  __builtin___clear_cache(begin, begin + range.size());
#endif
  return {};
}

} // namespace tensmith::runtime

void tensmith_arena_set(void *memory, size_t size) {
  using namespace tensmith::runtime;
  arena = Arena({static_cast<std::byte *>(memory), size});
}

size_t tensmith_arena_peak(void) { return tensmith::runtime::arena.peak(); }

#ifdef __GLIBCXX__
// The runtime's only reference to the C++ library, from checks in string_view that it never fails.
// With this, a C compiler can link it.
[[gnu::weak]] void std::__throw_out_of_range_fmt(const char *, ...) { __builtin_trap(); }
#endif
