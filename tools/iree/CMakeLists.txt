add_library(tensmith_iree_tools STATIC
  Compile.cpp Flags.cpp Import.cpp OnnxFile.cpp Parameters.cpp Run.cpp RuntimeFlags.cpp Tools.cpp
  Values.cpp)
target_link_libraries(tensmith_iree_tools PUBLIC tensmith_command_line PRIVATE tensmith_commands)
target_compile_definitions(tensmith_iree_tools PRIVATE TENSMITH_VERSION="${PROJECT_VERSION}")

# Each tool is a link to one of ours, which goes by the name that it is called with.
function(link_iree_tools executable)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/iree/bin)
  foreach(tool IN LISTS ARGN)
    file(CREATE_LINK ../../bin/${executable} ${PROJECT_BINARY_DIR}/iree/bin/iree-${tool} SYMBOLIC)
  endforeach()
endfunction()

link_iree_tools(tensmith-runtime run-module benchmark-module check-module dump-module
  create-parameters convert-parameters dump-parameters)
if(TARGET tensmith_compiler)
  link_iree_tools(tensmith compile import-onnx import-tflite run-mlir)
  # This one runs in the user's Python, which has their TensorFlow.
  configure_file(import_tf.py ${PROJECT_BINARY_DIR}/iree/bin/iree-import-tf COPYONLY)
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/iree DESTINATION . USE_SOURCE_PERMISSIONS)
