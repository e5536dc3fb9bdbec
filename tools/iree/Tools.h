// Stand-ins for IREE's tools. They only translate flags and output; docs/moving-from-iree.md says
// what differs.
#pragma once

#include "tools/iree/Flags.h"
#include "tools/session/Model.h"

namespace tensmith::tools::iree {

/// Runs the tool that the program is called as, or else Tensmith's own command line. `compiler` is
/// null in the executable that has none. Returns the exit status.
int runByName(int argc, char **argv, Compiler compiler);

// Each returns false for a failure that it has reported.

bool compile(Flags &flags, Compiler compiler);
bool importOnnx(Flags &flags, Compiler compiler);
bool importTflite(Flags &flags, Compiler compiler);
bool runMlir(Flags &flags, Compiler compiler);
bool runModule(Flags &flags, Compiler);
bool benchmarkModule(Flags &flags, Compiler);
bool checkModule(Flags &flags, Compiler);
bool dumpModule(Flags &flags, Compiler);
bool createParameters(Flags &flags, Compiler);
bool convertParameters(Flags &flags, Compiler);
bool dumpParameters(Flags &flags, Compiler);

/// Takes the flags that say how to compile.
ModelOptions takeCompileFlags(Flags &flags, Compiler compiler);

/// Calls `body` with the path of `copy`, which its errors call `name`.
bool withCopy(const MemoryFile &copy, std::string_view name,
              const std::function<bool(const std::string &)> &body);

/// Calls `body` with a path that can be mapped: `path`, or for "-" a copy of standard input.
bool withInputFile(const std::string &path, const std::function<bool(const std::string &)> &body);

} // namespace tensmith::tools::iree
