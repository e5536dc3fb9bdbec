find_package(LLD REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/lld)

tensmith_mlir_library(tensmith_target
  SOURCES
    Registry.cpp
    cpu/Configure.cpp
    cpu/CpuTarget.cpp
    cpu/HalfRoutines.cpp
    cpu/Link.cpp
    cpu/Llvm.cpp
    cpu/Processor.cpp
    cpu/Staging.cpp
    cpu/UserObjects.cpp
    cpu/UseWinograd.cpp
    plugin/PluginTarget.cpp
  LIBRARIES tensmith_codegen_cpu tensmith_math tensmith_runtime lldELF lldCommon)
