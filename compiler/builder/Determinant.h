#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

/// Of each square matrix in the last two axes.
Tensor determinant(Tensor x);

} // namespace tensmith
