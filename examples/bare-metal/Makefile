# Runs an int8 model with no operating system, threads or heap. See docs/deploying.md.
#
#   make run BOARD=cortex-m4 MODEL=kws.tflite INPUT=features.bin

# cortex-m4, cortex-m55 or riscv32
BOARD ?= cortex-m4
# The link fails unless the arena, all other variables and the stack fit.
RAM ?= 48K
STACK ?= 4K

HERE := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
ROOT := $(abspath $(HERE)/../..)
MAIN ?= $(HERE)main.c
OUT ?= $(ROOT)/build/bare-metal/$(BOARD)
TENSMITH ?= $(ROOT)/build/bin/tensmith
RUNTIME ?= $(OUT)/runtime/lib/libtensmith-runtime.a

ifeq ($(BOARD),riscv32)
  CC := riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 --specs=picolibc.specs
  START := riscv.c
  MEMORY := --defsym=FLASH_START=0x80000000,--defsym=RAM_START=0x80400000
  QEMU := qemu-system-riscv32 -M virt -bios none -cpu rv32,d=false,Zve32f=true,vlen=512
else
  CC := arm-none-eabi-gcc -mcpu=$(BOARD) -mthumb --specs=nano.specs
  START := cortex-m.c
  MEMORY := --defsym=FLASH_START=0,--defsym=RAM_START=0x20000000
  QEMU := qemu-system-arm -M $(if $(filter cortex-m55,$(BOARD)),mps3-an547,mps2-an386)
endif

SOURCES := $(MAIN) $(HERE)board.c $(HERE)$(START)
CFLAGS := -Os -Wall -Wextra -I$(ROOT)/include -I$(HERE) -I$(OUT)
LDFLAGS := -nostartfiles -Wl,--gc-sections,-znoexecstack,-Map=$(OUT)/firmware.map \
  -Wl,$(MEMORY),--defsym=RAM_BYTES=$(RAM),--defsym=STACK_BYTES=$(STACK) -T$(HERE)firmware.ld

$(OUT)/firmware.elf: $(SOURCES) $(HERE)firmware.ld $(OUT)/network.o $(RUNTIME)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) $(OUT)/network.o $(RUNTIME) -lm -o $@

# It writes network.h too. MODEL may name another file each time, so this always runs.
.PHONY: $(OUT)/network.o
$(OUT)/network.o:
	$(if $(MODEL),,$(error give MODEL=, a model with one int8 input and one int8 output))
	mkdir -p $(OUT)
	$(TENSMITH) compile '$(MODEL)' --target=cpu:$(BOARD) --loader=static $(FLAGS) -o $@

$(OUT)/runtime/lib/libtensmith-runtime.a:
	cmake -S $(ROOT) -B $(OUT)/runtime --toolchain $(ROOT)/cmake/toolchains/$(BOARD).cmake \
	  -DTENSMITH_EMBEDDED_LOADER=OFF -DTENSMITH_PORTABLE_LOADER=OFF
	+cmake --build $(OUT)/runtime

.PHONY: run
run: $(OUT)/firmware.elf
	$(if $(INPUT),,$(error give INPUT=, a file with the raw bytes of the input))
	cp -f '$(INPUT)' $(OUT)/input.bin
	cd $(OUT) && $(QEMU) -display none -nic none -chardev stdio,id=console \
	  -semihosting-config enable=on,chardev=console -kernel firmware.elf </dev/null
