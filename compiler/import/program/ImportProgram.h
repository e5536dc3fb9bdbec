#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/base/MappedFile.h"
#include "compiler/builder/Builder.h"

namespace tensmith::program {

/// Whether the file is MLIR's text or bytecode, or a serialized `jax.export`.
bool isProgram(std::string_view file);

/// Builds a function for each public one of the program. Throws CompileError.
void importProgram(const std::string &path, const MappedFile &file, const CompileOptions &options,
                   Builder &builder);

} // namespace tensmith::program
