add_library(tensmith_mini OBJECT Main.c Npy.c)
if(NOT TENSMITH_OS)
  return()
endif()

add_executable(tensmith-mini)
target_link_libraries(tensmith-mini PRIVATE tensmith_mini tensmith_runtime)
target_link_options(tensmith-mini PRIVATE LINKER:--gc-sections,--as-needed)
tensmith_install(tensmith-mini)

if(TENSMITH_BUILD_TESTS)
  add_executable(tensmith-mini-static ${PROJECT_SOURCE_DIR}/tests/devices/load_static.c)
  target_link_libraries(tensmith-mini-static PRIVATE tensmith_mini tensmith_runtime)
  target_link_options(tensmith-mini-static PRIVATE LINKER:--wrap=tensmith_module_load_file)
  set_target_properties(tensmith-mini-static PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
endif()
