#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::portable {

/// Leaves only the ops that have a template, with their weights in the order that strips read.
void configure(mlir::func::FuncOp function);

} // namespace tensmith::portable
