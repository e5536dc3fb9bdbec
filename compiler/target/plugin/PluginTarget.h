// A target from outside the project. It gets the CPU templates' kernels, as LLVM IR.
#pragma once

#include "compiler/backend/Target.h"

namespace tensmith {

/// Null if no plugin has a target of this name. Throws CompileError.
std::unique_ptr<Target> findPluginTarget(std::string_view name, std::string_view options);

} // namespace tensmith
