#pragma once

#include "compiler/codegen/cpu/Machine.h"
#include "compiler/graph/Graph.h"

namespace tensmith::cpu {

/// Gives each op's operands the form that its template takes. Expects layouts to have been chosen.
void configure(mlir::func::FuncOp function, const Machine &machine);

} // namespace tensmith::cpu
