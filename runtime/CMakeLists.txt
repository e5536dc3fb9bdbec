find_package(Threads REQUIRED)

add_library(tensmith_runtime STATIC
  Api.cpp
  base/Mapping.cpp
  base/Posix.cpp
  base/Status.cpp
  device/CommandList.cpp
  device/Device.cpp
  device/GpuQueue.cpp
  device/cpu/CpuDevice.cpp
  device/cpu/CpuFeatures.cpp
  device/cpu/ElfImage.cpp
  device/cpu/ThreadPool.cpp
  device/cpu/UsableCores.cpp
  device/cuda/CudaDevice.cpp
  device/cuda/CudaQueue.cpp
  device/cuda/Driver.cpp
  device/cuda/Gpu.cpp
  device/cuda/Graph.cpp
  device/cuda/Kernels.cpp
  device/plugin/Plugin.cpp
  device/plugin/PluginDevice.cpp
  module/BytecodeVerifier.cpp
  module/Disassembler.cpp
  module/Module.cpp
  module/Verifier.cpp
  parameters/Parameters.cpp
  vm/Arguments.cpp
  vm/Context.cpp
  vm/Imports.cpp
  vm/Interpreter.cpp
  vm/Staging.cpp
  vm/Weights.cpp
  vm/Workspaces.cpp)
# Only tensmith_parameters_add_file leads here, so a program that never calls it links none of this.
target_sources(tensmith_runtime PRIVATE
  parameters/Json.cpp
  parameters/ParameterFile.cpp
  parameters/ReadGguf.cpp
  parameters/ReadIrpa.cpp
  parameters/ReadSafetensors.cpp
  parameters/StoredTypes.cpp)
if(TENSMITH_VULKAN)
  # Only its header. The loader is opened at run time.
  find_path(VULKAN_HEADERS vulkan/vulkan_core.h REQUIRED)
  target_include_directories(tensmith_runtime SYSTEM PRIVATE ${VULKAN_HEADERS})
  target_sources(tensmith_runtime PRIVATE
    device/vulkan/Gpu.cpp
    device/vulkan/Instance.cpp
    device/vulkan/Pipelines.cpp
    device/vulkan/Recording.cpp
    device/vulkan/VulkanDevice.cpp
    device/vulkan/VulkanQueue.cpp)
else()
  target_sources(tensmith_runtime PRIVATE device/vulkan/Absent.cpp)
endif()
target_compile_options(tensmith_runtime PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(tensmith_runtime
  PUBLIC tensmith_format PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(Api.cpp PROPERTIES
  COMPILE_DEFINITIONS TENSMITH_VERSION="${PROJECT_VERSION}")

if(NOT TENSMITH_BUILD_TESTS)
  return()
endif()

add_library(tensmith_test_kernels MODULE testing/Kernels.c)
target_compile_options(tensmith_test_kernels PRIVATE
  -ffreestanding -fno-stack-protector -fno-sanitize=all)
target_link_options(tensmith_test_kernels PRIVATE
  -nostdlib -fno-sanitize=all -fuse-ld=lld LINKER:--no-undefined,-Bsymbolic)

add_library(tensmith_test_module STATIC testing/TestModule.cpp)
target_link_libraries(tensmith_test_module
  PUBLIC tensmith_runtime tensmith_format_writer GTest::gmock)
target_compile_definitions(tensmith_test_module PRIVATE
  TENSMITH_TEST_KERNELS="$<TARGET_FILE:tensmith_test_kernels>")
add_dependencies(tensmith_test_module tensmith_test_kernels)

tensmith_unit_test(runtime_test
  SOURCES AllocationTest.cpp ApiTest.cpp device/cpu/ElfImageTest.cpp device/cpu/ThreadPoolTest.cpp
          device/cpu/UsableCoresTest.cpp module/VerifierTest.cpp parameters/ParameterFileTest.cpp
  LIBRARIES tensmith_test_module)
target_link_options(runtime_test PRIVATE LINKER:--wrap=aligned_alloc,--wrap=malloc,--wrap=_Znwm)
target_compile_definitions(runtime_test PRIVATE
  TENSMITH_C_EXAMPLE="$<TARGET_FILE:tensmith-c-example>")
add_dependencies(runtime_test tensmith-c-example)
