tensmith_mlir_library(tensmith_package
  SOURCES EmitBytecode.cpp Package.cpp WeightsSection.cpp
  LIBRARIES tensmith_host tensmith_format_writer)

tensmith_unit_test(package_test
  SOURCES PackageTest.cpp
  LIBRARIES tensmith_package tensmith_test_module)
