tensmith_mlir_library(tensmith_fuzz_models SOURCES Models.cpp LIBRARIES tensmith_import)
add_library(tensmith_fuzz_targets STATIC Modules.cpp Tensors.cpp)
target_link_libraries(tensmith_fuzz_targets PUBLIC tensmith_fuzz_models tensmith_values)

tensmith_unit_test(fuzz_finds_test SOURCES Replay.cpp LIBRARIES tensmith_fuzz_targets)
set_source_files_properties(Replay.cpp PROPERTIES
  COMPILE_DEFINITIONS FINDS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/finds")

# For the `fuzz` preset, which instruments all that it links.
add_executable(tensmith-fuzz EXCLUDE_FROM_ALL Fuzzer.cpp)
target_link_libraries(tensmith-fuzz PRIVATE tensmith_fuzz_targets)
target_link_options(tensmith-fuzz PRIVATE -fsanitize=fuzzer
  LINKER:--wrap=aligned_alloc,--wrap=_ZN8tensmith7runtime14allocateMemoryEm)
