# RV32 on bare metal, with Debian's gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR riscv32)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_COMPILER riscv64-unknown-elf-gcc)
set(CMAKE_CXX_COMPILER riscv64-unknown-elf-g++)
set(CMAKE_C_FLAGS_INIT "-march=rv32imac -mabi=ilp32 -msave-restore --specs=picolibc.specs")

# Debian has no C++ library for it. The runtime needs only the headers, and those of
# libstdc++-arm-none-eabi-dev suit any 32-bit machine.
file(GLOB headers /usr/include/newlib/c++/*)
set(CMAKE_CXX_FLAGS_INIT
  "${CMAKE_C_FLAGS_INIT} -isystem ${headers} -isystem ${headers}/arm-none-eabi")
