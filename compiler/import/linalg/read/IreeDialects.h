#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace tensmith::program {

/// Lets MLIR's parser read the ops of `check`, `util`, `flow` and `hal` that have rules. Functions,
/// calls and returns become those of `func`, and an initializer a function with `kInitializerMark`.
void registerIreeDialects(mlir::DialectRegistry &registry);

inline constexpr llvm::StringLiteral kInitializerMark = "util.initializer";

} // namespace tensmith::program
