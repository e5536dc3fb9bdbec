#include "board.h"

// mstatus allows floats and vectors, where there are any.
__asm__(".section .start, \"ax\"\n"
        ".option arch, +zicsr\n"
        ".global reset\n"
        "reset: la sp, stack_end\n"
        "  la t0, trap\n"
        "  csrw mtvec, t0\n"
        "  li t0, 1 << 13 | 1 << 9\n"
        "  csrs mstatus, t0\n"
        "  tail start\n"
        ".balign 4\n"
        "trap: la sp, stack_end\n"
        "  tail fault\n"
        ".text");

intptr_t semihost(int operation, const void *argument) {
  register intptr_t a0 __asm__("a0") = operation;
  register const void *a1 __asm__("a1") = argument;
  // The host knows the call by these three instructions, uncompressed and on one page.
  __asm__ volatile(".balign 16\n"
                   ".option push\n"
                   ".option norvc\n"
                   "slli x0, x0, 0x1f; ebreak; srai x0, x0, 7\n"
                   ".option pop"
                   : "+r"(a0)
                   : "r"(a1)
                   : "memory");
  return a0;
}
