// From a fused graph to a host program and its kernels.
#pragma once

#include "compiler/backend/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace tensmith {

/// Turns reshapes into aliases, and adds a copy wherever a tensor cannot be computed in the storage
/// that its user needs: a concatenation's, a loop's, a scatter's or the caller's.
void insertCopies(mlir::func::FuncOp function);

struct Plan {
  mlir::OwningOpRef<mlir::ModuleOp> host;
  /// Each distinct kernel, in the order of the launches' ordinals.
  mlir::OwningOpRef<mlir::ModuleOp> kernels;
  /// Of the largest function, for people to read.
  std::string arenaSize;
};

/// Gives each kernel to `backend`. `module` has been through `insertCopies`, and is left as it is.
Plan plan(mlir::ModuleOp module, Backend &backend, bool checksMemory = false);

} // namespace tensmith
