#pragma once

#include "compiler/import/MappedFile.h"
#include "compiler/import/stablehlo/Program.h"

namespace tensmith::stablehlo {

/// MLIR's bytecode: the whole file, or the part of a serialized `jax.export` that holds it.
std::optional<std::string_view> findBytecode(std::string_view file);

/// Reads a portable artifact. Large constants stay where they are.
Program readBytecode(const MappedFile &bytecode);

} // namespace tensmith::stablehlo
