// Turns index expressions into integer arithmetic, for the host program and for kernels.
#pragma once

#include "compiler/graph/Graph.h"

#include <unordered_map>

namespace tensmith::graph {

/// Values are integers of `bits`, or vectors of them if a variable is.
/// What is emitted once is reused in its scope.
class IndexEmitter {
public:
  /// The host's VM has no unsigned arithmetic, and kernels are faster with it.
  enum class Division : uint8_t { Signed, UnsignedWhereProved };
  IndexEmitter(mlir::ImplicitLocOpBuilder &ir, Division division, unsigned bits = 64)
      : ir(ir), division(division), bits(bits) {}

  /// Forgets, when it ends, the values and indices that were added while it lived.
  class Scope {
  public:
    explicit Scope(IndexEmitter &emitter)
        : emitter(emitter), valueCount(emitter.history.size()), indexCount(emitter.domain.size()) {}
    Scope(const Scope &) = delete;
    ~Scope();

  private:
    IndexEmitter &emitter;
    size_t valueCount;
    unsigned indexCount;
  };

  void bind(const Expr &variable, mlir::Value value);
  bool isBound(const Expr &variable) const { return values.contains(variable); }
  mlir::Value valueOf(const Expr &expr);
  /// An i1: whether no guard is negative.
  mlir::Value holds(const Exprs &guards);

  /// Makes `values` all vectors, if one is.
  void broadcastAlike(llvm::MutableArrayRef<mlir::Value> values);
  template <typename OpType, typename... Leading>
  mlir::Value binary(mlir::Value a, mlir::Value b, Leading... leading) {
    std::array operands = {a, b};
    broadcastAlike(operands);
    return ir.createOrFold<OpType>(leading..., operands[0], operands[1]);
  }

  mlir::ImplicitLocOpBuilder &ir;
  Domain domain;

private:
  mlir::Value emit(const Expr &expr);
  mlir::Value emit(const Atom &atom);
  mlir::Value divide(const Atom &atom);

  Division division;
  unsigned bits;
  std::unordered_map<Expr, mlir::Value, ExprHash> values;
  Exprs history;
};

} // namespace tensmith::graph
