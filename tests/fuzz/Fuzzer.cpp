// libFuzzer's entry points, for the target that --target=NAME names.
#include "format/KernelAbi.h"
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

static void *allocateAligned(size_t alignment, size_t bytes) {
  void *memory = nullptr;
  return posix_memalign(&memory, std::max(alignment, sizeof memory), bytes) == 0 ? memory : nullptr;
}

// The sanitizer's own would end the process, where the tools' throws.
void *operator new(size_t bytes) {
  if (void *memory = std::malloc(bytes))
    return memory;
  throw std::bad_alloc();
}
void *operator new(size_t bytes, std::align_val_t alignment) {
  if (void *memory = allocateAligned(size_t(alignment), bytes))
    return memory;
  throw std::bad_alloc();
}

// NOLINTBEGIN(bugprone-reserved-identifier)

/// In place of runtime::allocateMemory, whose rounding up would hide a small overflow.
extern "C" void *__wrap__ZN8tensmith7runtime14allocateMemoryEm(size_t bytes) {
  return allocateAligned(tensmith::kBufferAlignment, bytes);
}

/// For the tools' tensors. A few bytes can ask for a large one, and to fill it would pass for a
/// hang.
extern "C" void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
  constexpr size_t kMostTensorBytes = 1 << 20;
  return bytes > kMostTensorBytes ? nullptr : allocateAligned(alignment, bytes);
}

/// MLIR's library is not instrumented, so it does not undo the marks that its headers make here.
/// With a malloc_context_size below 2, no leak would be reported.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:alloc_dealloc_mismatch=0:"
         "allocator_may_return_null=1:max_allocation_size_mb=256:quarantine_size_mb=32:"
         "malloc_context_size=8:detect_stack_use_after_return=0";
}

extern "C" const char *__ubsan_default_options() { return "print_stacktrace=1"; }

// NOLINTEND(bugprone-reserved-identifier)
