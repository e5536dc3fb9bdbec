cmake_minimum_required(VERSION 3.25)
project(Tensmith VERSION 0.1.0 LANGUAGES C CXX)

option(TENSMITH_BUILD_COMPILER "Build the compiler, which needs MLIR" ON)
option(TENSMITH_BUILD_TESTS "Build the unit tests" ON)
option(TENSMITH_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(TENSMITH_VULKAN "Give the runtime its Vulkan device" ON)
option(TENSMITH_STATIC_LLVM "Link MLIR and LLVM statically, for a tool that runs without them" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

include(cmake/UnitTests.cmake)

# As install(TARGETS). To have room to rewrite a search path when it installs, CMake would end the
# built file's with an empty entry, and drivers would be loaded from the current directory.
function(tensmith_install target)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${ARGN})
endfunction()

add_subdirectory(format)
add_subdirectory(runtime)

if(TENSMITH_BUILD_COMPILER)
  add_subdirectory(compiler)
endif()
add_subdirectory(api)
add_subdirectory(tools)
add_subdirectory(examples)
add_subdirectory(bench)
if(TENSMITH_BUILD_PYTHON)
  add_subdirectory(python)
endif()
