// Turns a crash in the compiler into a short message and a reproducer.
#pragma once

#include "compiler/base/CompileOptions.h"

namespace tensmith::tools {

/// Calls `compiler`. If that crashes, saves a folder with the model and a command that compiles it,
/// says where that is, and exits. It takes over the process's signals, so it is for tools alone.
void compileReportingCrashes(Compiler compiler, const std::string &modelPath,
                             const CompileOptions &options, const ByteSink &sink);

} // namespace tensmith::tools
