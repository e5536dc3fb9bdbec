#pragma once

#include "compiler/codegen/cpu/Machine.h"
#include "compiler/graph/Graph.h"

namespace tensmith::cpu {

/// Makes each product of quantized tensors one of narrow integers, as codegen/cpu/Dot.h takes them.
/// It runs before fusion, which then has each producer store its result in that form. False if
/// there is no such product.
bool useIntegers(mlir::func::FuncOp function, const Machine &machine);

} // namespace tensmith::cpu
