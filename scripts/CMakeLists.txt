# For scripts/tidy. It finds Clang's symbols in the program that loads it.
add_library(tidy-scope MODULE EXCLUDE_FROM_ALL TidyScope.cpp)
target_include_directories(tidy-scope SYSTEM PRIVATE
  $<TARGET_PROPERTY:tensmith_mlir,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tidy-scope PRIVATE NDEBUG)
