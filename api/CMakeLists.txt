# The shared libraries that programs embed, in build/lib. They export only what include/ declares.
function(tensmith_shared_library name file)
  add_library(${name} SHARED $<TARGET_OBJECTS:tensmith_runtime> ${ARGN})
  target_link_libraries(${name} PRIVATE tensmith_runtime)
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map,--undefined-version)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file} SOVERSION 1 LINKER_LANGUAGE CXX
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  tensmith_install(${name})
endfunction()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tensmith TYPE INCLUDE)
tensmith_shared_library(tensmith_shared_runtime tensmith-runtime)
if(NOT TARGET tensmith_compiler)
  return()
endif()

tensmith_shared_library(tensmith_shared tensmith CheckCall.cpp Jit.cpp ModelBuilder.cpp Ops.cpp)
target_link_libraries(tensmith_shared PRIVATE tensmith_compiler)

if(TENSMITH_BUILD_TESTS)
  find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)
  tensmith_unit_test(api_test SOURCES BuilderTest.cpp LIBRARIES tensmith_shared GTest::gmock)
  add_executable(every_op ${PROJECT_SOURCE_DIR}/tests/embedding/EveryOp.cpp)
  target_link_libraries(every_op PRIVATE tensmith_shared)
  set_target_properties(every_op PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  # MLIR's own execution engine is the oracle. The sanitizers watch the descriptors' memory.
  tensmith_unit_test(memref_test SOURCES JitTest.cpp MemRefTest.cpp
    LIBRARIES tensmith_shared tensmith_mlir ${LLVM_LIBRARY_DIR}/libMLIRExecutionEngineShared.so GTest::gmock)
  target_compile_options(memref_test PRIVATE -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(memref_test PRIVATE -fsanitize=address,undefined)
  target_compile_definitions(memref_test PRIVATE LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
endif()
