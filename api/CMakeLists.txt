# The libraries that programs embed, in build/lib, and the packages that find them once installed.
function(tensmith_library name kind file alias)
  add_library(${name} ${kind} $<TARGET_OBJECTS:tensmith_runtime> $<TARGET_OBJECTS:tensmith_format>
    ${ARGN})
  add_library(Tensmith::${alias} ALIAS ${name})
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file} EXPORT_NAME ${alias} SOVERSION 1
    LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  tensmith_install(${name} EXPORT Tensmith)
endfunction()

# It exports only what include/ declares.
function(tensmith_shared_library name file alias)
  tensmith_library(${name} SHARED ${file} ${alias} ${ARGN})
  target_link_libraries(${name} PRIVATE tensmith_runtime)
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map,--undefined-version,--gc-sections)
endfunction()

tensmith_library(tensmith_static_runtime STATIC tensmith-runtime runtime_static)
if(TENSMITH_OS)
  tensmith_shared_library(tensmith_shared_runtime tensmith-runtime runtime)
  # A C program's link does not bring these in by itself.
  set(system_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER system_libraries INCLUDE REGEX "^(stdc|c)\\+\\+$|^m$")
  list(TRANSFORM system_libraries PREPEND -l)
  list(APPEND system_libraries -pthread -l${CMAKE_DL_LIBS})
else()
  set(system_libraries -lm)
endif()
target_link_libraries(tensmith_static_runtime INTERFACE ${system_libraries})

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tensmith TYPE INCLUDE)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tensmith)
install(EXPORT Tensmith NAMESPACE Tensmith:: FILE TensmithConfig.cmake DESTINATION ${package})
include(CMakePackageConfigHelpers)
write_basic_package_version_file(TensmithConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TensmithConfigVersion.cmake DESTINATION ${package})

list(JOIN system_libraries " " system_libraries)
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tensmith-runtime.pc.in tensmith-runtime.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tensmith-runtime.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT TARGET tensmith_compiler)
  return()
endif()

tensmith_shared_library(tensmith_shared tensmith compiler
  CheckCall.cpp Jit.cpp ModelBuilder.cpp Ops.cpp)
target_link_libraries(tensmith_shared PRIVATE tensmith_compiler)
target_precompile_headers(tensmith_shared REUSE_FROM tensmith_pch)

if(TENSMITH_BUILD_TESTS)
  find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)
  tensmith_unit_test(api_test SOURCES BuilderTest.cpp LIBRARIES tensmith_shared GTest::gmock)
  add_executable(every_op ${PROJECT_SOURCE_DIR}/tests/embedding/EveryOp.cpp)
  target_link_libraries(every_op PRIVATE tensmith_shared)
  set_target_properties(every_op PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  # MLIR's own execution engine is the oracle. The sanitizers watch the descriptors' memory.
  tensmith_unit_test(memref_test SOURCES JitTest.cpp MemRefTest.cpp
    LIBRARIES tensmith_shared tensmith_mlir ${LLVM_LIBRARY_DIR}/libMLIRExecutionEngineShared.so GTest::gmock)
  target_compile_options(memref_test PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(memref_test PRIVATE -fsanitize=address,undefined)
  target_compile_definitions(memref_test PRIVATE LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
endif()
