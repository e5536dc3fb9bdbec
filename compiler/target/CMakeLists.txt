find_package(LLD REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/lld)
foreach(part core glsl msl)
  find_package(spirv_cross_${part} REQUIRED)
endforeach()

# The bitcode has only integer arithmetic on scalars, so the triple that it is made for leaves no mark.
add_custom_command(OUTPUT Symbols.bc.inc
  DEPENDS cpu/routines/Float.h cpu/routines/Integers.h cpu/routines/Symbols.cpp
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang++ --target=thumbv7m-none-eabi -std=c++20 -O2 -ffreestanding
          -fno-exceptions -fno-unroll-loops -Wno-return-type-c-linkage -I ${PROJECT_SOURCE_DIR}
          -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/cpu/routines/Symbols.cpp -o Symbols.bc
  COMMAND ${CMAKE_COMMAND} -DINPUT=Symbols.bc -DOUTPUT=Symbols.bc.inc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/cpu/routines/Embed.cmake)
tensmith_unit_test(tensmith_routines_test OPTIMIZED SOURCES cpu/routines/RoutinesTest.cpp)

tensmith_mlir_library(tensmith_target
  SOURCES
    Registry.cpp
    cpu/Architectures.cpp
    cpu/Configure.cpp
    cpu/CpuTarget.cpp
    cpu/FoldByRanges.cpp
    cpu/Link.cpp
    cpu/Llvm.cpp
    cpu/PackOperand.cpp
    cpu/Processor.cpp
    cpu/TightenRounding.cpp
    cpu/UseIntegers.cpp
    cpu/UserObjects.cpp
    cpu/UseWinograd.cpp
    cpu/WidenHalves.cpp
    cpu/routines/Routines.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/Symbols.bc.inc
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
    portable/Arithmetic.cpp
    portable/Assembler.cpp
    portable/Configure.cpp
    portable/Frame.cpp
    portable/Points.cpp
    portable/PortableTarget.cpp
    portable/StripWriter.cpp
    portable/Templates.cpp
    rocm/AmdWriter.cpp
    rocm/RocmTarget.cpp
    vulkan/DriverFaults.cpp
    vulkan/Environment.cpp
    vulkan/Lower.cpp
    vulkan/NarrowTypes.cpp
    vulkan/Reflect.cpp
    vulkan/ShaderWriter.cpp
    vulkan/Triples.cpp
    vulkan/VulkanTarget.cpp
  LIBRARIES tensmith_codegen_cpu tensmith_codegen_gpu tensmith_files tensmith_runtime
            lldELF lldCommon spirv-cross-msl spirv-cross-glsl spirv-cross-core)
