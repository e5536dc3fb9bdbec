cmake_minimum_required(VERSION 3.25)
project(Tensmith VERSION 0.1.0 LANGUAGES C CXX)

option(TENSMITH_BUILD_COMPILER "Build the compiler, which needs MLIR" ON)
option(TENSMITH_BUILD_TESTS "Build the unit tests" ON)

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

add_subdirectory(format)
add_subdirectory(runtime)
add_subdirectory(examples/c)

if(TENSMITH_BUILD_COMPILER)
  add_subdirectory(compiler)
endif()
add_subdirectory(tools)
add_subdirectory(bench)
