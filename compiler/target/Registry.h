#pragma once

#include "compiler/backend/Target.h"

namespace tensmith {

/// `name` is as on the command line, such as `cpu:x86-64-v3`. Throws CompileError.
std::unique_ptr<Target> createTarget(std::string_view name, const CompileOptions &options = {});

} // namespace tensmith
