find_program(FLATC flatc REQUIRED)

set(schema_header ${CMAKE_CURRENT_BINARY_DIR}/Module_generated.h)
add_custom_command(OUTPUT ${schema_header} DEPENDS Module.fbs
  COMMAND ${FLATC} --cpp --cpp-std c++17 --gen-object-api --no-warnings
          -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/Module.fbs)

add_library(tensmith_format STATIC FileHeader.cpp ${schema_header})
target_compile_options(tensmith_format PRIVATE -fno-exceptions -fno-rtti)

add_library(tensmith_format_writer STATIC MetadataWriter.cpp)
target_link_libraries(tensmith_format_writer PUBLIC tensmith_format)
