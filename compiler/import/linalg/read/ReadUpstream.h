// Reads the dialects that MLIR itself has: TOSA, linalg, and those that they are used with.
#pragma once

#include "compiler/import/program/Program.h"

namespace tensmith::program {

/// Reads `piece`, a part of `file`, as text or bytecode. TOSA comes out as linalg, and branches
/// between blocks as `scf`. Throws CompileError.
Program readUpstream(const std::string &path, std::string_view file, std::string_view piece);

/// The ops that the reader turns into others, and linalg's named ones, which need no rules.
std::vector<std::string> opsReadAsOthers();

} // namespace tensmith::program
