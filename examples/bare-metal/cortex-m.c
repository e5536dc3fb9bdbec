#include "board.h"

extern unsigned char stack_end[];

void reset(void) {
  // CPACR: allow floats and vectors, where there are any.
  *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
  __asm__ volatile("dsb; isb");
  start();
}

__attribute__((section(".start"), used)) static const struct {
  void *stack;
  void (*handlers[3])(void);
} vectors = {stack_end, {reset, fault, fault}};

intptr_t semihost(int operation, const void *argument) {
  register intptr_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}
