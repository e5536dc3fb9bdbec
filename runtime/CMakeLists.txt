find_package(Threads REQUIRED)

add_library(tensmith_runtime STATIC
  Api.cpp
  base/Mapping.cpp
  base/Posix.cpp
  base/Status.cpp
  device/Device.cpp
  device/cpu/CpuDevice.cpp
  device/cpu/CpuFeatures.cpp
  device/cpu/ElfImage.cpp
  device/cpu/ThreadPool.cpp
  device/cpu/UsableCores.cpp
  module/BytecodeVerifier.cpp
  module/Disassembler.cpp
  module/Module.cpp
  module/Verifier.cpp
  vm/Arguments.cpp
  vm/Context.cpp
  vm/Interpreter.cpp
  vm/Workspaces.cpp)
target_compile_options(tensmith_runtime PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(tensmith_runtime PUBLIC tensmith_format PRIVATE Threads::Threads)
