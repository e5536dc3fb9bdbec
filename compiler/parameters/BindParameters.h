// Decides which weights are in the module, and which are outside it.
#pragma once

#include "compiler/package/Package.h"

namespace tensmith {

struct BoundParameters {
  /// What the module will ask for.
  std::vector<package::Parameter> declared;
  /// Of each external constant's value, in `declared`.
  llvm::DenseMap<mlir::Attribute, int32_t> ordinals;
  /// They point into the IR's context.
  std::vector<ExportedParameter> exported;
};

/// Takes the importer's marks off the constants. Parameters that `options` has files for become
/// plain constants; then, if it says so, the marked constants become parameters. Afterwards all
/// uses of one parameter have one value. Throws CompileError.
BoundParameters bindParameters(mlir::ModuleOp module, const CompileOptions &options);

} // namespace tensmith
