// Products of matrices and their generalizations. 16-bit floats accumulate in F32.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// NumPy's `matmul`: leading axes broadcast, and a vector acts as a row or a column.
Tensor matmul(Tensor a, Tensor b);
/// The same, left in the accumulator's type.
Tensor widenedMatmul(Tensor a, Tensor b);
/// Swaps the last two axes, if there are two.
Tensor transposedIf(bool transposed, Tensor x);

/// NumPy's `einsum`. Operands are contracted from left to right.
Tensor einsum(std::string_view equation, const Tensors &operands);

} // namespace tensmith
