# The C API as a shared library, which the benchmarks load with ctypes.
add_library(tensmith_bench MODULE Ceilings.cpp)
target_link_libraries(tensmith_bench PRIVATE tensmith_commands)
# Nothing here calls the API, so the linker would otherwise leave it out.
target_link_options(tensmith_bench PRIVATE
    LINKER:--undefined=tensmith_context_invoke LINKER:--undefined=tensmith_parameters_add_file)

if(TARGET tensmith_shared)
  add_executable(three-layers ThreeLayers.cpp)
  target_link_libraries(three-layers PRIVATE tensmith_shared)
  set_target_properties(three-layers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

if(Python_EXECUTABLE)
  set(suite_python ${Python_EXECUTABLE})
else()
  set(suite_python python3)
endif()
configure_file(tensmith-suite.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tensmith-suite @ONLY)
