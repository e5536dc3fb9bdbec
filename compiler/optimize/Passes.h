// The passes on the graph that serve every target. Pipeline.cpp gives their order.
#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith {

/// Inlines views, splats and iotas, and removes what is repeated or unused.
void simplify(mlir::func::FuncOp function);
/// Computes what depends on constants alone, with kernels compiled for this machine.
void foldConstants(mlir::func::FuncOp function);
/// Turns contract -> softmax -> contract into one op, however the parts are spelled.
void findAttention(mlir::func::FuncOp function);
/// Inlines maps into their consumers, or appends them to their producers.
void fuse(mlir::func::FuncOp function);
/// Orders each result's axes as its op is best computed, and drops those of size 1.
void chooseLayouts(mlir::func::FuncOp function);

} // namespace tensmith
