// What a `graph.call` becomes in the host program.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/graph/IndexEmitter.h"

namespace tensmith {

struct CallTensor {
  mlir::Value buffer, offsetBytes;
};

/// Adds a function with no body.
mlir::func::FuncOp declareFunction(mlir::ModuleOp module, llvm::StringRef name,
                                   mlir::TypeRange arguments);

// In both, `tensors` has the call's inputs and then its results.

void emitUserLaunch(mlir::ImplicitLocOpBuilder &ir, graph::IndexEmitter &indices,
                    graph::CallOp call, llvm::ArrayRef<CallTensor> tensors, int64_t kernel,
                    const UserLaunch &launch, const Conventions &conventions);
/// Throws CompileError.
void emitImport(mlir::ImplicitLocOpBuilder &ir, graph::IndexEmitter &indices, graph::CallOp call,
                llvm::ArrayRef<CallTensor> tensors);

} // namespace tensmith
