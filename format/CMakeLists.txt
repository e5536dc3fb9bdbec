find_program(FLATC flatc REQUIRED)

add_library(tensmith_format STATIC FileHeader.cpp)
foreach(schema Module Shaders)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/${schema}_generated.h)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema}.fbs
    COMMAND ${FLATC} --cpp --cpp-std c++17 --gen-object-api --no-warnings
            -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs)
  target_sources(tensmith_format PRIVATE ${header})
endforeach()
target_compile_options(tensmith_format PRIVATE ${TENSMITH_RUNTIME_FLAGS})
tensmith_use_headers(tensmith_format flatbuffers/flatbuffers.h flatbuffers)
tensmith_use_headers(tensmith_format xxhash.h xxhash.h)

add_library(tensmith_format_writer STATIC EXCLUDE_FROM_ALL MetadataWriter.cpp)
target_link_libraries(tensmith_format_writer PUBLIC tensmith_format)
