add_library(tensmith_runtime STATIC
  Api.cpp
  base/Budget.cpp
  base/Status.cpp
  device/Device.cpp
  device/cpu/CpuDevice.cpp
  device/cpu/CpuFeatures.cpp
  device/cpu/Elf.cpp
  device/cpu/Loaders.cpp
  device/cpu/Workers.cpp
  module/BytecodeVerifier.cpp
  module/Module.cpp
  module/Verifier.cpp
  parameters/ParameterFile.cpp
  parameters/Parameters.cpp
  vm/Arguments.cpp
  vm/Context.cpp
  vm/Imports.cpp
  vm/Interpreter.cpp
  vm/Staging.cpp
  vm/Weights.cpp
  vm/Workspaces.cpp)
set(gpu device/CommandList.cpp device/GpuQueue.cpp)

tensmith_part(OS base/Mapping.cpp base/Posix.cpp job/Launcher.cpp)
tensmith_part(THREADS device/cpu/ThreadPool.cpp device/cpu/UsableCores.cpp vm/Submissions.cpp)
tensmith_part(CUDA ${gpu}
  device/cuda/CudaDevice.cpp
  device/cuda/CudaQueue.cpp
  device/cuda/Driver.cpp
  device/cuda/Gpu.cpp
  device/cuda/Graph.cpp
  device/cuda/Kernels.cpp)
tensmith_part(VULKAN ${gpu}
  device/vulkan/Gpu.cpp
  device/vulkan/Instance.cpp
  device/vulkan/Pipelines.cpp
  device/vulkan/Recording.cpp
  device/vulkan/VulkanDevice.cpp
  device/vulkan/VulkanQueue.cpp)
tensmith_part(MPI job/Job.cpp job/Mpi.cpp ranks/Collectives.cpp ranks/MpiEngine.cpp)
tensmith_part(NCCL device/cuda/NcclEngine.cpp)
tensmith_part(PLUGINS device/plugin/Plugin.cpp device/plugin/PluginDevice.cpp)
tensmith_part(EMBEDDED_LOADER device/cpu/ElfImage.cpp)
tensmith_part(SYSTEM_LOADER device/cpu/SystemLibrary.cpp)
tensmith_part(PORTABLE_LOADER
  device/portable/Interpreter.cpp device/portable/Loader.cpp device/portable/Verifier.cpp)
# A product and a sum round apart on every processor, and a square root is no call. Its loops are
# written a vector at a time, so unrolling or vectorizing them again would only triple their size.
set_source_files_properties(device/portable/Interpreter.cpp PROPERTIES
  COMPILE_OPTIONS
    "-ffp-contract=off;-fno-math-errno;-fno-unroll-loops;-fno-tree-vectorize;-ftree-slp-vectorize")
tensmith_part(IRPA parameters/Json.cpp parameters/ReadIrpa.cpp parameters/StoredTypes.cpp)
tensmith_part(SAFETENSORS
  parameters/Json.cpp parameters/ReadSafetensors.cpp parameters/StoredTypes.cpp)
tensmith_part(GGUF parameters/ReadGguf.cpp parameters/StoredTypes.cpp)
configure_file(Parts.h.in Parts.h @ONLY)

target_link_libraries(tensmith_runtime PUBLIC tensmith_format)
if(TENSMITH_OS)
  find_package(Threads REQUIRED)
  target_link_libraries(tensmith_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
else()
  target_sources(tensmith_runtime PRIVATE base/Arena.cpp base/BareMetal.cpp base/Format.cpp)
endif()
if(TENSMITH_VULKAN)
  # Only its header. The loader is opened at run time.
  tensmith_use_headers(tensmith_runtime vulkan/vulkan_core.h vulkan vk_video)
endif()
if(TENSMITH_BUILD_TOOLS)
  target_sources(tensmith_runtime PRIVATE module/Disassembler.cpp vm/Footprint.cpp)
endif()
target_compile_options(tensmith_runtime PRIVATE ${TENSMITH_RUNTIME_FLAGS})
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It would spend most of its time on these.
  target_precompile_headers(tensmith_runtime PRIVATE
    <algorithm> <memory> <span> <format/Module_generated.h>)
endif()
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
  SOURCES AllocationTest.cpp ApiTest.cpp base/Arena.cpp base/ArenaTest.cpp base/Format.cpp
          base/FormatTest.cpp device/cpu/ElfImageTest.cpp device/cpu/LoadersTest.cpp
          device/cpu/ThreadPoolTest.cpp
          device/cpu/UsableCoresTest.cpp device/portable/PortableTest.cpp
          module/VerifierTest.cpp parameters/ParameterFileTest.cpp vm/SubmissionsTest.cpp
  LIBRARIES tensmith_test_module)
target_link_options(runtime_test PRIVATE LINKER:--wrap=aligned_alloc,--wrap=malloc,--wrap=_Znwm)
target_compile_definitions(runtime_test PRIVATE
  TENSMITH_C_EXAMPLE="$<TARGET_FILE:tensmith-c-example>")
add_dependencies(runtime_test tensmith-c-example)
