# The runtime's optional parts. docs/deploying.md lists them.
include(CMakeDependentOption)

cmake_dependent_option(TENSMITH_OS "Use an operating system's memory, files and clock" ON
  "NOT CMAKE_SYSTEM_NAME STREQUAL Generic" OFF)
cmake_dependent_option(TENSMITH_THREADS "The thread pool" ON TENSMITH_OS OFF)
cmake_dependent_option(TENSMITH_CUDA "The CUDA and HIP devices" ON TENSMITH_OS OFF)
cmake_dependent_option(TENSMITH_VULKAN "The Vulkan device" ON TENSMITH_OS OFF)
cmake_dependent_option(TENSMITH_MPI "Collectives, by MPI" ON TENSMITH_THREADS OFF)
cmake_dependent_option(TENSMITH_NCCL "Collectives on CUDA devices, by NCCL" ON
  "TENSMITH_MPI;TENSMITH_CUDA" OFF)
cmake_dependent_option(TENSMITH_PLUGINS "Devices from plugins" ON TENSMITH_OS OFF)
option(TENSMITH_EMBEDDED_LOADER "The loader of embedded ELF" ON)
cmake_dependent_option(TENSMITH_SYSTEM_LOADER "The loader of system libraries" ON TENSMITH_OS OFF)
option(TENSMITH_PORTABLE_LOADER "The interpreter of portable kernels" ON)
cmake_dependent_option(TENSMITH_IRPA "The reader of IRPA files" ON TENSMITH_OS OFF)
cmake_dependent_option(TENSMITH_SAFETENSORS "The reader of safetensors files" ON TENSMITH_OS OFF)
cmake_dependent_option(TENSMITH_GGUF "The reader of GGUF files" ON TENSMITH_OS OFF)

foreach(part OS THREADS EMBEDDED_LOADER PLUGINS IRPA SAFETENSORS GGUF)
  if(TENSMITH_BUILD_TOOLS AND NOT TENSMITH_${part})
    message(FATAL_ERROR "The tools need TENSMITH_${part}; pass -DTENSMITH_BUILD_TOOLS=OFF too")
  endif()
endforeach()

# tensmith_part(NAME a.cpp ...) gives the runtime these sources if TENSMITH_NAME is on.
function(tensmith_part name)
  if(TENSMITH_${name})
    target_sources(tensmith_runtime PRIVATE ${ARGN})
    set(TENSMITH_${name}_IS_BUILT true PARENT_SCOPE)
  else()
    set(TENSMITH_${name}_IS_BUILT false PARENT_SCOPE)
  endif()
endfunction()
