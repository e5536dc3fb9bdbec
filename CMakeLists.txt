cmake_minimum_required(VERSION 3.25)
project(Tensmith VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
cmake_dependent_option(TENSMITH_BUILD_TOOLS "Build more than the runtime's library" ON
  "NOT CMAKE_CROSSCOMPILING" OFF)
cmake_dependent_option(TENSMITH_BUILD_COMPILER "Build the compiler, which needs MLIR" ON
  TENSMITH_BUILD_TOOLS OFF)
cmake_dependent_option(TENSMITH_BUILD_TESTS "Build the unit tests" ON TENSMITH_BUILD_TOOLS OFF)
option(TENSMITH_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(TENSMITH_STATIC_LLVM "Link MLIR and LLVM statically, for a tool that runs without them" OFF)
include(cmake/RuntimeParts.cmake)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  if(TENSMITH_OS)
    set(CMAKE_BUILD_TYPE Release)
    set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  else()
    set(CMAKE_BUILD_TYPE MinSizeRel)
  endif()
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ${TENSMITH_OS})
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

# With a section for each function, a program links only what it calls.
set(TENSMITH_RUNTIME_FLAGS -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)

include(GNUInstallDirs)
include(cmake/Headers.cmake)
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
add_subdirectory(tools/mini)
if(NOT TENSMITH_BUILD_TOOLS)
  return()
endif()
add_subdirectory(tools)
add_subdirectory(examples)
add_subdirectory(bench)
if(TENSMITH_BUILD_PYTHON)
  add_subdirectory(python)
endif()
