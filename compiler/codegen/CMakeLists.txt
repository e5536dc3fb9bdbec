tensmith_mlir_library(tensmith_codegen
  SOURCES LoopWriter.cpp Mask.cpp Products.cpp Staging.cpp
  LIBRARIES tensmith_graph)

add_subdirectory(math)
add_subdirectory(cpu)
add_subdirectory(gpu)
