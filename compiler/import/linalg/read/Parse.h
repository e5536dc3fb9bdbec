// MLIR's own parser, with errors in our form.
#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace tensmith::program {

/// Parses `piece`, a part of `file`, as text or bytecode, and then runs `finish` on the result. The
/// first error that either reports is thrown as a CompileError.
mlir::OwningOpRef<mlir::ModuleOp>
parseUpstream(mlir::MLIRContext &context, const std::string &path, std::string_view file,
              std::string_view piece,
              llvm::function_ref<mlir::LogicalResult(mlir::ModuleOp)> finish);

/// What follows the file's name in an error.
std::string placeOf(mlir::Location location);

} // namespace tensmith::program
