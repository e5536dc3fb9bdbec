# The C API as a shared library, which the benchmarks load with ctypes.
add_library(tensmith_bench MODULE Ceilings.cpp)
target_link_libraries(tensmith_bench PRIVATE tensmith_commands)
# Nothing here calls the API, so the linker would otherwise leave it out.
target_link_options(tensmith_bench PRIVATE
    LINKER:--undefined=tensmith_context_invoke LINKER:--undefined=tensmith_parameters_add_file)
