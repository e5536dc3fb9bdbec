// A call of code that the user supplies, as a linked kernel or as an import.
#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

struct CallResult {
  ElementType type;
  Shape shape;
};

/// Calls run in program order, whether or not their results are used.
Tensors callExternal(Builder &builder, std::string_view name, const Tensors &inputs,
                     const std::vector<CallResult> &results);

} // namespace tensmith
