// Constants whose elements are known only when the module loads: parameters, and what is prepared
// from them. Their value is a `dense_resource` with no data, so `bytesOf` gives nothing, and every
// pass that needs no elements treats them as any other weight.
#pragma once

#include "compiler/graph/Graph.h"
#include "format/ElementType.h"

namespace tensmith::graph {

/// A value that differs from all others. `kind` is for people to read.
mlir::ElementsAttr newExternal(TensorType type, llvm::StringRef kind);
bool isExternal(mlir::ElementsAttr value);

/// What an importer knows of a parameter, or of a constant that could become one.
struct WeightMark {
  std::string scope, name;
  ElementType type = ElementType::F32;
  /// Tells apart those that have no name.
  int64_t source = 0;
  bool isFixed = false;
};

void setMark(ConstantOp constant, const WeightMark &mark);
/// Removes the mark, if there is one.
std::optional<WeightMark> takeMark(ConstantOp constant);

} // namespace tensmith::graph
