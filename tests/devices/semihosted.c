// Lets tensmith-mini run on QEMU's bare boards, whose C libraries reach the host's files.

#include "tensmith/tensmith.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __arm__
void _start(void);

static void reset(void) {
  *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; // CPACR: allow floats and vectors.
  __asm__ volatile("dsb; isb");
  _start();
}

static void fault(void) {
  fprintf(stderr, "fault: CFSR is %lx\n", *(volatile uint32_t *)0xe000ed28);
  _Exit(3);
}

/// The library moves the stack to where QEMU has room.
[[gnu::section(".vectors"), gnu::used]] static void (*const vectors[])(void) = {
    (void (*)(void))0x20001000, reset, fault, fault};

#if __ARM_ARCH >= 8
/// On the M55's board the stack lies below the heap, which the library takes for a full heap.
void *_sbrk(int bytes) {
  extern char end[];
  static char *top = end;
  return (top += bytes) - bytes;
}
#endif
#elif defined(__riscv)
[[gnu::constructor]] static void allow_floats_and_vectors(void) {
  __asm__ volatile(".insn i SYSTEM, 2, x0, %0, 0x300" ::"r"(1 << 13 | 1 << 9)); // csrs mstatus
}
#endif

/// Aligned as a module should be, and followed by a zero.
static char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0)
    abort();
  *size = ftell(file);
  char *bytes = calloc(*size + 65, 1);
  if (!bytes || fseek(file, 0, SEEK_SET) != 0)
    abort();
  bytes += -(uintptr_t)bytes % 64;
  if (fread(bytes, 1, *size, file) != *size)
    abort();
  fclose(file);
  return bytes;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap asks for these names.
tensmith_status *__wrap_tensmith_module_load_file(const char *path, tensmith_module **module) {
  size_t size;
  const char *bytes = read_file(path, &size);
  return tensmith_module_load_memory(bytes, size, module);
}

int __real_main(int argc, char **argv);

/// A semihosted command line is short, so the words are in a file, with a zero after each.
int __wrap_main(void) {
  static char *words[256];
  int count = 0;
  size_t size;
  for (char *word = read_file("arguments", &size); *word; word += strlen(word) + 1)
    words[count++] = word;
  void *arena = malloc(ARENA_BYTES);
  tensmith_arena_set(arena, arena ? ARENA_BYTES : 0);
  return __real_main(count, words);
}
// NOLINTEND(bugprone-reserved-identifier)
