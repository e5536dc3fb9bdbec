# `tensmith` with two bugs planted in the CPU's template for reductions, for the tests to find.
set(template ${PROJECT_SOURCE_DIR}/compiler/codegen/cpu/Reduction.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
file(READ ${template} text)

function(plant right wrong)
  string(FIND "${text}" "${right}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "${template} no longer has `${right}`; plant another bug")
  endif()
  string(REPLACE "${right}" "${wrong}" text "${text}")
  set(text "${text}" PARENT_SCOPE)
endfunction()

# The tail of a row starts one element early.
plant("start += steps * width" "start += max(steps * width - 1, 0)")
# The last windows of a row run one past its end.
plant("(extent - rest, rest.constantTerm())" "(extent - rest, rest.constantTerm() + 1)")
file(CONFIGURE OUTPUT Reduction.cpp CONTENT "${text}" @ONLY)

# The linker takes this object in place of the library's.
add_library(tensmith_planted_bugs OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Reduction.cpp)
target_link_libraries(tensmith_planted_bugs PRIVATE tensmith_codegen_cpu)
target_precompile_headers(tensmith_planted_bugs REUSE_FROM tensmith_pch)
set_target_properties(tensmith_planted_bugs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_executable(tensmith-planted ${PROJECT_SOURCE_DIR}/tools/Main.cpp)
target_link_libraries(tensmith-planted PRIVATE tensmith_planted_bugs tensmith_iree_tools tensmith_compiler)
set_target_properties(tensmith-planted PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit EXPORT_COMPILE_COMMANDS OFF)
