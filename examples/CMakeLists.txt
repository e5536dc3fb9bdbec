add_executable(tensmith-c-example c/run_module.c)
target_link_libraries(tensmith-c-example PRIVATE tensmith_runtime)

# The docs build these by hand. They are here so that they are linted.
add_library(tensmith_extending_examples OBJECT EXCLUDE_FROM_ALL
  extending/kernel.c extending/native.c extending/plugin.c pipeline/pipeline.c)
