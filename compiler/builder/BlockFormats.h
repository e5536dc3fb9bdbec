// GGML's quantized formats, in which each block of bytes holds its own scales.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// In lower case, as in "q4_k". Those that need a codebook of hundreds of vectors are not among
/// them.
std::vector<std::string_view> blockFormatNames();

/// The F32 tensor of `shape` whose rows are the blocks in `bytes`, a U8 tensor of any shape. It is
/// one map, so the elements are decoded where they are read.
Tensor dequantizeBlocks(Tensor bytes, std::string_view format, const Shape &shape);

} // namespace tensmith
