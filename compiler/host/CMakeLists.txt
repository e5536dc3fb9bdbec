tensmith_mlir_library(tensmith_host SOURCES Host.cpp)
tensmith_dialect(tensmith_host Host host)
