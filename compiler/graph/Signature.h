// What an entry function's IR types cannot say: names, signedness, and the names of its symbols.
#pragma once

#include "format/ElementType.h"
#include "format/PortQuantization.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <optional>
#include <string>
#include <vector>

namespace tensmith::graph {

struct Port {
  std::string name;
  ElementType type;
  /// An input that the context keeps from call to call under `name`, or the result that updates
  /// one. The caller sees neither.
  bool isGlobal = false;
  /// Of a result: an input of the same shape, which may be overwritten and ends up holding it.
  std::optional<unsigned> tiedInput;
  /// The element type as the model has it, if `type` only stands in for it: "f8E5M2", "complex".
  std::string modelType;
  /// Whether the model has a plain number here, and not a tensor of rank 0.
  bool isScalar = false;
  PortQuantization quantization;
};

struct Signature {
  std::vector<Port> inputs, outputs;
  /// Of symbols 0, 1, ..., which the inputs' shapes bind. Other symbols are bound by `graph.bind`.
  std::vector<std::string> symbolNames;
};

void setSignature(mlir::func::FuncOp function, const Signature &signature);
/// A function written by hand may have none of it, and gets made-up names and signed integers.
Signature signatureOf(mlir::func::FuncOp function);

/// The number of `ports[n]` among those that the caller sees.
unsigned publicNumberOf(const std::vector<Port> &ports, unsigned n);

/// Integers are signless in the IR; the ops say how to read them.
mlir::Type irTypeOf(ElementType type, mlir::MLIRContext *context);

} // namespace tensmith::graph
