// Weights that a file holds in fewer bits than the program's type has.
#pragma once

#include "compiler/graph/Graph.h"
#include "format/ElementType.h"
#include "runtime/parameters/Parameters.h"

namespace tensmith {

/// Whether `parameter` has this shape, and holds ggml's blocks, or 16-bit floats for wider ones.
bool canDecode(const runtime::Parameter &parameter, ElementType type,
               std::span<const int64_t> dims);

/// Replaces `constant` by a map that decodes the parameter's bytes, which `owner` keeps valid.
void replaceByDecoded(graph::ConstantOp constant, ElementType type,
                      const runtime::Parameter &parameter, std::shared_ptr<const void> owner);

} // namespace tensmith
