tensmith_mlir_library(tensmith_package
  SOURCES EmitBytecode.cpp Package.cpp WeightsSection.cpp
  LIBRARIES tensmith_host tensmith_format_writer)
