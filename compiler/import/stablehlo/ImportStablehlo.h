#pragma once

#include "compiler/Compiler.h"
#include "compiler/builder/Builder.h"
#include "compiler/import/MappedFile.h"

namespace tensmith::stablehlo {

/// Whether the file is MLIR's text or bytecode, or a serialized `jax.export`.
bool isStablehlo(std::string_view file);

/// Builds a function for each public one of the program. Throws CompileError.
void importStablehlo(const std::string &path, const MappedFile &file, const CompileOptions &options,
                     Builder &builder);

} // namespace tensmith::stablehlo
