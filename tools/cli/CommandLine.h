// The flags and help of `tensmith` and `tensmith-runtime`. They only fill in the options of the
// functions under commands/, which another front end can call as well.
#pragma once

#include "compiler/base/CompileOptions.h"

namespace tensmith::tools {

struct BenchmarkOptions;

/// `compiler` is null in the tool that has none. Returns the exit status.
int runCommandLine(int argc, char **argv, Compiler compiler);

/// Reads the --benchmark_* flags alone.
void parseGoogleBenchmarkFlags(std::vector<std::string> words, BenchmarkOptions &options);

} // namespace tensmith::tools
