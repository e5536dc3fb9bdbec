#pragma once

#include "compiler/import/program/Program.h"

namespace tensmith::program {

/// Visits each op of `functions`, and of those that they call, once.
void walkFunctions(const Program &program, std::span<const Function> functions,
                   llvm::function_ref<void(const Op &)> visit);

} // namespace tensmith::program
