# The target tensmith_static_llvm. Debian's own static targets still pull in the shared libraries,
# so this names the archives. lld takes what it needs from them, in any order.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)

# LLVM refers to the optimizer Polly, which is packaged apart, and which no pipeline of ours runs.
file(CONFIGURE OUTPUT WithoutPolly.cpp CONTENT [[
#include "llvm/Plugins/PassPlugin.h"
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}
]])
add_library(tensmith_static_llvm STATIC ${CMAKE_CURRENT_BINARY_DIR}/WithoutPolly.cpp)
target_include_directories(tensmith_static_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tensmith_static_llvm INTERFACE ${archives} z zstd)
target_link_options(tensmith_static_llvm INTERFACE LINKER:--gc-sections,--as-needed)

find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
set_target_properties(lldCommon lldELF PROPERTIES INTERFACE_LINK_LIBRARIES tensmith_static_llvm)
