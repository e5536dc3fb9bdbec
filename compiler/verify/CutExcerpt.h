#pragma once

#include "compiler/base/Excerpt.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith {

/// Leaves only the excerpt in a module that has just been imported, and describes it.
void cutExcerpt(mlir::ModuleOp module, Excerpt &excerpt);

} // namespace tensmith
