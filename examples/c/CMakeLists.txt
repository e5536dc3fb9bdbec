add_executable(tensmith-c-example run_module.c)
target_link_libraries(tensmith-c-example PRIVATE tensmith_runtime)
