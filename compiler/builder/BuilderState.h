// The IR behind Builder's handles, for Builder itself and for importers that read MLIR.
#pragma once

#include "compiler/builder/Builder.h"
#include "compiler/graph/Signature.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace tensmith {

namespace graph {
class RegionWriter;
} // namespace graph

struct Builder::State {
  explicit State(mlir::ModuleOp module);

  mlir::ModuleOp module;
  /// Positioned where the next op goes, and located at the current place.
  mlir::ImplicitLocOpBuilder ir;
  /// Set while a callback is being recorded.
  graph::RegionWriter *region = nullptr;

  // The function being built.
  mlir::func::FuncOp function;
  graph::Signature signature;
  std::vector<mlir::Value> outputs;
  /// Those of the signature, and then those bound while the function runs.
  unsigned symbolCount = 0;
};

using graph::irTypeOf;

/// Fails unless a tensor can have this shape.
void checkLimits(Builder &builder, const Shape &shape);

inline mlir::Value irValueOf(Scalar scalar) {
  return mlir::Value::getFromOpaquePointer(scalar.opaque());
}
inline mlir::Value irValueOf(Tensor tensor) {
  return mlir::Value::getFromOpaquePointer(tensor.opaque());
}

} // namespace tensmith
