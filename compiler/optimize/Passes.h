// The passes on the graph that serve every target. Pipeline.cpp gives their order.
#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith {

class Target;

/// Makes every f64 an f32, in the signature too. It runs only if the user asks.
void demoteF64(mlir::func::FuncOp function);
/// Inlines views, splats and iotas, and removes what is repeated or unused.
void simplify(mlir::func::FuncOp function);
/// Computes one place of an axis, where no other is read.
void narrowResults(mlir::func::FuncOp function);
/// Keeps the small terms of a logarithm of a sum of exponentials.
void sharpenLogSums(mlir::func::FuncOp function);
/// Moves the decoding of quantized and 16-bit weights into the products and gathers that read them.
void keepWeightsNarrow(mlir::func::FuncOp function);
/// Computes what depends on constants alone, with kernels compiled for this machine. What depends
/// on parameters too is left to the module's loading.
void foldConstants(mlir::func::FuncOp function);
/// Takes a function of such work to a graph that can be planned.
void lowerWeightWork(mlir::func::FuncOp function, const Target &target);
/// Turns contract -> softmax -> contract into one op, however the parts are spelled.
void findAttention(mlir::func::FuncOp function);
/// Inlines maps into their consumers, or appends them to their producers.
void fuse(mlir::func::FuncOp function);
/// Orders each result's axes as its op is best computed, and drops those of size 1.
void chooseLayouts(mlir::func::FuncOp function);
/// Stores the f32 weights and activations as `half`, if the user asks. Kernels still compute in
/// f32.
void lowerPrecision(mlir::func::FuncOp function, mlir::Type half);

} // namespace tensmith
