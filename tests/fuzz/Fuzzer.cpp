// libFuzzer's entry points, for the target that --target=NAME names.
#include "tests/fuzz/Targets.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <string>

using namespace tensmith::fuzz;

static const Target *target;

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t mostSize);

extern "C" int LLVMFuzzerInitialize(int *count, char ***words) {
  for (std::string_view word : std::span(*words, *count))
    for (const Target &each : kTargets)
      if (word == "--target=" + std::string(each.name))
        target = &each;
  if (!target)
    std::abort();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  target->attempt({data, size});
  return 0;
}

/// Inserting a byte into a FlatBuffer breaks it, so for most turns its bytes stay in place.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t mostSize,
                                          unsigned seed) {
  constexpr size_t kWindowBytes = 8;
  std::span<uint8_t> part;
  if (target->name == "bytecode")
    part = findCode({data, size}, seed >> 24);
  else if ((target->name == "module" || target->name == "tflite") && seed >> 29)
    part = {data, size};
  if (part.empty())
    return LLVMFuzzerMutate(data, size, mostSize);
  part = part.subspan(seed % part.size() / 4 * 4);
  size_t window = std::min(part.size(), kWindowBytes);
  LLVMFuzzerMutate(part.data(), window, window);
  return size;
}

// The sanitizer's own would end the process, where the tools' throws.
void *operator new(size_t bytes) {
  if (void *memory = std::malloc(bytes))
    return memory;
  throw std::bad_alloc();
}
void *operator new(size_t bytes, std::align_val_t alignment) {
  if (void *memory = nullptr;
      posix_memalign(&memory, std::max(size_t(alignment), sizeof memory), bytes) == 0)
    return memory;
  throw std::bad_alloc();
}

/// MLIR's library is not instrumented, so it does not undo the marks that its headers make here.
extern "C" const char *__asan_default_options() { // NOLINT(bugprone-reserved-identifier)
  return "allow_user_poisoning=0:detect_container_overflow=0:alloc_dealloc_mismatch=0:"
         "allocator_may_return_null=1:max_allocation_size_mb=256:quarantine_size_mb=32:"
         "malloc_context_size=0:detect_stack_use_after_return=0";
}
