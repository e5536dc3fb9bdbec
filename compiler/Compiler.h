// The compiler as a library: a model in, a module out.
#pragma once

#include "compiler/base/CompileOptions.h"

namespace tensmith {

/// Throws CompileError, before `sink` has received anything. Lets the sink's exceptions through.
void compileFile(const std::string &modelPath, const CompileOptions &options, const ByteSink &sink);

} // namespace tensmith
