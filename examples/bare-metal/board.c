#include "board.h"

#include <string.h>

enum { kOpen = 0x01, kWriteText = 0x04, kRead = 0x06, kFileLength = 0x0c, kExit = 0x20 };
enum { kUnusedStack = 0xa5 };

// From firmware.ld.
extern unsigned char stack_begin[], stack_end[], data_begin[], data_end[], data_in_flash[],
    bss_begin[], bss_end[];

int main(void);

void start(void) {
  enum { kStackInUse = 256 };
  memcpy(data_begin, data_in_flash, data_end - data_begin);
  memset(bss_begin, 0, bss_end - bss_begin);
  memset(stack_begin, kUnusedStack, stack_size() - kStackInUse);
  stop(main());
}

void fault(void) {
  print("error: the processor faulted\n");
  stop(1);
}

size_t stack_size(void) { return stack_end - stack_begin; }

size_t stack_peak(void) {
  const unsigned char *deepest = stack_begin;
  while (*deepest == kUnusedStack)
    ++deepest;
  return stack_end - deepest;
}

void print(const char *text) { semihost(kWriteText, text); }

void print_number(long number) {
  if (number < 0)
    print("-");
  unsigned long rest = number < 0 ? -(unsigned long)number : (unsigned long)number;
  char text[24] = "", *first = &text[sizeof text - 1];
  do
    *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  print(first);
}

bool read_file(const char *path, void *data, size_t size) {
  enum { kReadBinary = 1 };
  intptr_t file = semihost(kOpen, (uintptr_t[]){(uintptr_t)path, kReadBinary, strlen(path)});
  return file != -1 && semihost(kFileLength, &file) == (intptr_t)size &&
         semihost(kRead, (uintptr_t[]){file, (uintptr_t)data, size}) == 0;
}

void stop(int status) {
  enum { kApplicationExit = 0x20026 };
  for (;;)
    semihost(kExit, (uintptr_t[]){kApplicationExit, status});
}
