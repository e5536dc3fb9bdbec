// The little that the example needs of a board. A debugger or QEMU serves it, by semihosting.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void print(const char *text);
void print_number(long number);
/// False unless the host has such a file, of just that size.
bool read_file(const char *path, void *data, size_t size);
_Noreturn void stop(int status);
size_t stack_size(void);
/// The most that has been in use so far.
size_t stack_peak(void);

// Between board.c and each processor's own file.
intptr_t semihost(int operation, const void *argument);
_Noreturn void start(void);
_Noreturn void fault(void);
