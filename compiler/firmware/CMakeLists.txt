tensmith_mlir_library(tensmith_firmware
  SOURCES Firmware.cpp FixMemory.cpp Header.cpp Object.cpp
  LIBRARIES tensmith_package tensmith_target)
