#pragma once

#include "compiler/target/portable/StripWriter.h"

namespace tensmith::portable {

/// Whether the template for contractions takes it. Any other must become a reduction.
bool isMatrixProduct(graph::ContractOp op);

/// Writes the loops of a kernel whose arithmetic has been expanded.
void emitKernel(StripWriter &writer, mlir::func::FuncOp function);

} // namespace tensmith::portable
