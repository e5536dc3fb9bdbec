tensmith_mlir_library(tensmith_native
  SOURCES Header.cpp Interface.cpp Lower.cpp Native.cpp
  LIBRARIES tensmith_import tensmith_target)
