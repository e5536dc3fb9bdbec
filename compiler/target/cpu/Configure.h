#pragma once

#include "compiler/codegen/cpu/Machine.h"
#include "compiler/graph/Graph.h"

namespace tensmith::cpu {

/// The kinds of codegen/cpu/Dot.h that a function's products use.
struct Dots {
  bool integers = false, bf16 = false;
};

/// Gives each op's operands the form that its template takes. Expects layouts to have been chosen.
Dots configure(mlir::func::FuncOp function, const Machine &machine);

} // namespace tensmith::cpu
