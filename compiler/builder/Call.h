// A call of code that the user supplies, as a linked kernel or as an import.
#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

struct CallResult {
  ElementType type;
  Shape shape;
};

/// A shader that the program names, and how to launch it.
struct Dispatch {
  /// A target takes the first that is of its kind.
  std::vector<std::string> files;
  /// For a shader that does not give its own.
  std::vector<int64_t> workgroupSize;
  /// Of each binding.
  std::vector<bool> isReadOnly;
  /// For each result, the input that it overwrites, or -1.
  std::vector<int64_t> ties;
  std::vector<Expr> workgroups, constants;
};

/// Calls run in program order, whether or not their results are used.
Tensors callExternal(Builder &builder, std::string_view name, const Tensors &inputs,
                     const std::vector<CallResult> &results, const Dispatch *dispatch = nullptr);

} // namespace tensmith
