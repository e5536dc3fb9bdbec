#pragma once

#include "compiler/base/MappedFile.h"
#include "compiler/import/program/Program.h"

namespace tensmith::program {

/// MLIR's bytecode: the whole file, or the part of a serialized `jax.export` that holds it.
std::optional<std::string_view> findBytecode(std::string_view file);

/// Whether it has ops of StableHLO, in any of its dialects.
bool hasStablehloBytecode(std::string_view bytecode);

/// Reads a portable artifact, or plain StableHLO. Large constants stay where they are.
Program readBytecode(const MappedFile &bytecode);

} // namespace tensmith::program
