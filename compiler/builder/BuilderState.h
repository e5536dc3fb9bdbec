// The IR behind Builder's handles, for Builder itself and for importers that read MLIR.
#pragma once

#include "compiler/builder/Builder.h"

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
  mlir::Operation *function = nullptr;
  std::vector<std::string> symbolNames;
  std::vector<std::pair<std::string, Tensor>> inputs, outputs;
};

/// Integers are signless in the IR; the ops say how to read them.
mlir::Type irTypeOf(ElementType type, mlir::MLIRContext *context);

inline mlir::Value irValueOf(Scalar scalar) {
  return mlir::Value::getFromOpaquePointer(scalar.opaque());
}
inline mlir::Value irValueOf(Tensor tensor) {
  return mlir::Value::getFromOpaquePointer(tensor.opaque());
}

} // namespace tensmith
