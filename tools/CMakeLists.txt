find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

# Tensors on the command line and in files. Needs neither the runtime nor the compiler.
add_library(tensmith_values STATIC
  support/ExitStatus.cpp
  support/MemoryFile.cpp
  support/OutputFile.cpp
  support/ProgressLine.cpp
  support/Text.cpp
  values/Compare.cpp
  values/Elements.cpp
  values/HostTensor.cpp
  values/Npy.cpp
  values/Npz.cpp
  values/ReadValues.cpp
  values/ResultWriter.cpp
  values/Signature.cpp
  values/TensorFile.cpp
  values/TensorText.cpp)
target_link_libraries(tensmith_values PUBLIC fmt::fmt PRIVATE ${ZIP_LIBRARY})

tensmith_unit_test(tools_values_test
  SOURCES support/OutputFileTest.cpp values/CompareTest.cpp values/NpyTest.cpp
          values/ReadValuesTest.cpp values/TensorTextTest.cpp
  LIBRARIES tensmith_values)

# The commands, as functions of their options, for any front end.
add_library(tensmith_commands STATIC
  commands/Benchmark.cpp
  commands/Check.cpp
  commands/Inspect.cpp
  commands/Params.cpp
  commands/Run.cpp
  commands/Tune.cpp
  commands/Verify.cpp
  parameters/Archive.cpp
  parameters/Declarations.cpp
  parameters/Layouts.cpp
  parameters/StoredValues.cpp
  profile/Ceilings.cpp
  profile/Profile.cpp
  profile/Report.cpp
  profile/Trace.cpp
  session/CrashReport.cpp
  session/ImportFiles.cpp
  session/Model.cpp
  session/Session.cpp
  session/ShellText.cpp
  session/Tuning.cpp)
target_link_libraries(tensmith_commands
  PUBLIC tensmith_runtime tensmith_values
  PRIVATE benchmark::benchmark nlohmann_json::nlohmann_json Threads::Threads)
# The ceilings must be the machine's, whatever the build type.
set_source_files_properties(profile/Ceilings.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-ffp-contract=fast;-fno-sanitize=all")

add_library(tensmith_command_line STATIC cli/CommandLine.cpp cli/FlagValues.cpp)
target_link_libraries(tensmith_command_line PRIVATE tensmith_commands CLI11::CLI11)
target_compile_definitions(tensmith_command_line PRIVATE TENSMITH_VERSION="${PROJECT_VERSION}")
# Optimizing CLI11 costs build time, and gains nothing.
set_source_files_properties(cli/CommandLine.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_subdirectory(iree)

add_executable(tensmith-runtime RuntimeMain.cpp)
target_link_libraries(tensmith-runtime PRIVATE tensmith_iree_tools)
tensmith_install(tensmith-runtime)

if(TARGET tensmith_compiler)
  add_executable(tensmith Main.cpp)
  target_link_libraries(tensmith PRIVATE tensmith_iree_tools tensmith_compiler)
  tensmith_install(tensmith)

  add_executable(tensmith-opt opt/Main.cpp)
  target_link_libraries(tensmith-opt PRIVATE tensmith_compiler)
endif()
