find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE
  native/Arrays.cpp
  native/Bindings.cpp
  native/Errors.cpp
  native/Function.cpp
  native/Import.cpp
  native/Session.cpp)
target_link_libraries(_native PRIVATE tensmith_runtime)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
# Not ours to lint.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# The package compiles by running the tool, so it never loads LLVM itself.
if(TARGET tensmith)
  set(tool tensmith)
else()
  set(tool tensmith-runtime)
endif()
add_dependencies(_native ${tool})
tensmith_install(_native DESTINATION tensmith COMPONENT python EXCLUDE_FROM_ALL)
tensmith_install(${tool} DESTINATION tensmith/bin COMPONENT python EXCLUDE_FROM_ALL)

# build/python is laid out as the wheel is, so that it can be put on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tensmith)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS tensmith/*.py tensmith/*.pyi tensmith/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
file(WRITE ${package}.dist-info/METADATA
  "Metadata-Version: 2.1\nName: tensmith\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}.dist-info/entry_points.txt
  "[torch_dynamo_backends]\ntensmith = tensmith.torch_backend:compile_graph\n")
