#pragma once

#include "compiler/graph/Graph.h"
#include "compiler/target/cpu/Processor.h"

namespace tensmith::cpu {

/// Gives each op's operands the form that its template takes. Expects layouts to have been chosen.
/// Gives what the function then uses.
Arithmetic configure(mlir::func::FuncOp function, const Machine &machine);

} // namespace tensmith::cpu
