#pragma once

#include "compiler/base/CompileOptions.h"
#include "compiler/builder/Builder.h"

namespace tensmith {

/// Recognizes the model's format from its content, and builds its functions. Throws CompileError.
void importModel(const std::string &path, const CompileOptions &options, Builder &builder,
                 bool prefersExactIntegers = false);

} // namespace tensmith
