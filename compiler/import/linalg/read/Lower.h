// What upstream's own conversions do before a module becomes a Program.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"

namespace tensmith::program {

void registerUpstreamDialects(mlir::DialectRegistry &registry);

/// Turns the ops of `loweredOps` into linalg, `tensor`, `arith` and `scf`. Nothing is folded.
/// Reports a failure to the context's handler.
mlir::LogicalResult lowerToLinalg(mlir::ModuleOp module);
llvm::ArrayRef<llvm::StringLiteral> loweredOps();

/// What linalg knows of one of its structured ops, whether named or generic.
struct Structure {
  llvm::SmallVector<mlir::AffineMap> maps;
  llvm::SmallVector<bool> isReduction;
};
std::optional<Structure> structureOf(mlir::Operation *op);
bool isStructured(mlir::OperationName name);

// These give nothing for another kind of type or attribute.
std::optional<int64_t> lengthOfTosaShape(mlir::Type type);
std::optional<llvm::StringRef> nameOfResizeMode(mlir::Attribute attribute);

} // namespace tensmith::program
