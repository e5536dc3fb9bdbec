// What a `graph.call` becomes in the host program.
#pragma once

#include "compiler/graph/Graph.h"
#include "compiler/graph/IndexEmitter.h"

namespace tensmith {

struct CallTensor {
  mlir::Value buffer, offsetBytes;
};

/// Adds a function with no body.
mlir::func::FuncOp declareFunction(mlir::ModuleOp module, llvm::StringRef name,
                                   mlir::TypeRange arguments);

/// A launch of `kernel` or, if there is none, a call of an import. `tensors` has the call's inputs,
/// and then its results. Throws CompileError.
void emitUserCall(mlir::ImplicitLocOpBuilder &ir, graph::IndexEmitter &indices, graph::CallOp call,
                  llvm::ArrayRef<CallTensor> tensors, std::optional<int64_t> kernel);

} // namespace tensmith
