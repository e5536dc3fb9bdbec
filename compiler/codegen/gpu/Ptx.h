// Instructions of NVIDIA's that LLVM is to pass on as they are written.
#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::gpu {

/// In the text, `$0`, `$1`, ... are the results, then the `updated` values, and then the inputs.
struct Ptx {
  std::string text;
  Values inputs;
  llvm::SmallVector<mlir::Type> results;
  Values updated;
  /// Whether it only computes its results.
  bool isPure = false;
};

/// Gives the results, and then the updated values.
Values emitPtx(mlir::ImplicitLocOpBuilder &ir, const Ptx &ptx);

/// Such as `{$4, $5}`.
std::string ptxRegisters(size_t first, size_t count);

} // namespace tensmith::gpu
