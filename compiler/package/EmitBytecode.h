// Translates a host program into the VM's bytecode.
#pragma once

#include "compiler/package/Package.h"
#include "compiler/package/WeightsSection.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith::package {

/// Fills in the functions, imports, strings and workspace count of `variant`, whose kernels must be
/// set, and adds the program's constants to `weights`. Throws CompileError.
void emitBytecode(mlir::ModuleOp host, const ExternalWeights &external, schema::VariantT &variant,
                  WeightsSection &weights);

} // namespace tensmith::package
