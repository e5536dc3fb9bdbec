tensmith_mlir_library(tensmith_parameters
  SOURCES BindParameters.cpp DecodeStored.cpp Preparation.cpp
  LIBRARIES tensmith_ops tensmith_host tensmith_runtime)
