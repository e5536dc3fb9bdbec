find_package(LLD REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/lld)
foreach(part core glsl msl)
  find_package(spirv_cross_${part} REQUIRED)
endforeach()

tensmith_mlir_library(tensmith_target
  SOURCES
    Registry.cpp
    cpu/Configure.cpp
    cpu/CpuTarget.cpp
    cpu/HalfRoutines.cpp
    cpu/Link.cpp
    cpu/Llvm.cpp
    cpu/PackOperand.cpp
    cpu/Processor.cpp
    cpu/TightenRounding.cpp
    cpu/UseIntegers.cpp
    cpu/UserObjects.cpp
    cpu/UseWinograd.cpp
    cpu/WidenHalves.cpp
    cuda/Arithmetic.cpp
    cuda/Chip.cpp
    cuda/CudaTarget.cpp
    cuda/Lower.cpp
    cuda/PtxWriter.cpp
    cuda/UserPtx.cpp
    gpu/LlvmWriter.cpp
    gpu/ShaderBackend.cpp
    gpu/UserShaders.cpp
    lower/Linker.cpp
    lower/Lowering.cpp
    metal/ToMetal.cpp
    plugin/PluginTarget.cpp
    rocm/AmdWriter.cpp
    rocm/RocmTarget.cpp
    vulkan/Environment.cpp
    vulkan/Lower.cpp
    vulkan/NarrowTypes.cpp
    vulkan/Reflect.cpp
    vulkan/ShaderWriter.cpp
    vulkan/Triples.cpp
    vulkan/VulkanTarget.cpp
  LIBRARIES tensmith_codegen_cpu tensmith_codegen_gpu tensmith_files tensmith_runtime
            lldELF lldCommon spirv-cross-msl spirv-cross-glsl spirv-cross-core)
