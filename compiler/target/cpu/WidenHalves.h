#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::cpu {

/// Keeps computed 16-bit floats in f32, if the function allows it. Returns whether it changed any.
bool widenHalves(mlir::func::FuncOp function);

} // namespace tensmith::cpu
