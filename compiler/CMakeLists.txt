find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_package(fmt REQUIRED)

add_library(tensmith_mlir INTERFACE)
target_include_directories(tensmith_mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
if(TENSMITH_STATIC_LLVM)
  include(${PROJECT_SOURCE_DIR}/cmake/StaticLlvm.cmake)
  target_link_libraries(tensmith_mlir INTERFACE tensmith_static_llvm fmt::fmt)
else()
  target_link_libraries(tensmith_mlir INTERFACE MLIR LLVM fmt::fmt)
endif()
# Assertions are off in the packaged libraries, and some of their classes change with NDEBUG.
target_compile_definitions(tensmith_mlir INTERFACE NDEBUG)
# libstdc++ 12 calls a function that it has itself deprecated, in std::stable_sort.
target_compile_options(tensmith_mlir INTERFACE -Wno-deprecated-declarations)

# MLIR's headers take ten times as long to parse as a pass takes to compile.
file(CONFIGURE OUTPUT PrecompiledHeader.cpp CONTENT "")
add_library(tensmith_pch OBJECT ${CMAKE_CURRENT_BINARY_DIR}/PrecompiledHeader.cpp)
target_link_libraries(tensmith_pch PRIVATE tensmith_mlir)
target_precompile_headers(tensmith_pch PRIVATE <compiler/PrecompiledHeader.h>)
# The result records its own folder. Given a checksum to use instead, ccache can serve one build
# folder from another. It still sees the headers themselves.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/tensmith_pch.dir/cmake_pch.hxx.pch.sum
  ${LLVM_PACKAGE_VERSION})
list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_PCH_EXTSUM=1)
target_compile_options(tensmith_pch PRIVATE
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# tensmith_mlir_library(NAME SOURCES a.cpp ... LIBRARIES lib ...)
function(tensmith_mlir_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC tensmith_mlir ${ARG_LIBRARIES})
  target_precompile_headers(${name} REUSE_FROM tensmith_pch)
endfunction()

# Generates PREFIX{Dialect,Ops,Types,Attrs,Interfaces}.{h,cpp}.inc from PREFIX.td, for `library`.
function(tensmith_dialect library prefix dialect)
  set(definition ${CMAKE_CURRENT_SOURCE_DIR}/${prefix}.td)
  set(parts Dialect Ops Types Attrs Interfaces)
  set(generators dialect op typedef attrdef op-interface)
  set(extensions h cpp)
  set(kinds decls defs)
  foreach(part generator IN ZIP_LISTS parts generators)
    foreach(extension kind IN ZIP_LISTS extensions kinds)
      set(output ${CMAKE_CURRENT_BINARY_DIR}/${prefix}${part}.${extension}.inc)
      add_custom_command(OUTPUT ${output} DEPENDS ${definition}
        COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen -gen-${generator}-${kind} -dialect=${dialect}
                -typedefs-dialect=${dialect} -attrdefs-dialect=${dialect} --write-if-changed
                -I ${MLIR_INCLUDE_DIRS} ${definition} -o ${output})
      target_sources(${library} PRIVATE ${output})
    endforeach()
  endforeach()
endfunction()

tensmith_mlir_library(tensmith_files SOURCES base/MappedFile.cpp)
add_subdirectory(graph)
add_subdirectory(builder)
add_subdirectory(import)
add_subdirectory(host)
add_subdirectory(package)
add_subdirectory(parameters)
add_subdirectory(codegen)
add_subdirectory(optimize)
add_subdirectory(plan)
add_subdirectory(target)
add_subdirectory(native)
add_subdirectory(firmware)

tensmith_mlir_library(tensmith_compiler
  SOURCES Compiler.cpp Pipeline.cpp verify/CutExcerpt.cpp
  LIBRARIES tensmith_firmware tensmith_import tensmith_native tensmith_optimize tensmith_package)
