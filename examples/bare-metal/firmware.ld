/* The Makefile gives the addresses and sizes. */
MEMORY {
  FLASH (rx) : ORIGIN = FLASH_START, LENGTH = 512K
  RAM (rw) : ORIGIN = RAM_START, LENGTH = RAM_BYTES
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.start)) *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  /* First, so that an overflow leaves the memory and does not overwrite it. */
  .stack (NOLOAD) : { stack_begin = .; . += STACK_BYTES; stack_end = .; } > RAM
  .data : { data_begin = .; *(.data .data.* .sdata .sdata.*) data_end = .; } > RAM AT > FLASH
  data_in_flash = LOADADDR(.data);
  .bss (NOLOAD) : { bss_begin = .; *(.bss .bss.* .sbss .sbss.* COMMON) bss_end = .; } > RAM
}
