tensmith_mlir_library(tensmith_parameters
  SOURCES BindParameters.cpp Preparation.cpp
  LIBRARIES tensmith_graph tensmith_host tensmith_runtime)
