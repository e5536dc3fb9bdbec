// Writes the scalar ops inside a compute op, and copies them from one op to another.
#pragma once

#include "compiler/graph/Graph.h"

namespace tensmith::graph {

/// Expressions given to a writer are over its domain, and name data-dependent values by the
/// operands that `indexFrom` returns. They are simplified as they are written.
class RegionWriter {
public:
  /// Writes at the insertion point of `ir`.
  RegionWriter(mlir::ImplicitLocOpBuilder &ir, Domain domain) : ir(ir), domain(std::move(domain)) {}

  mlir::Value read(mlir::Value tensor, const Exprs &indices, const Exprs &guards = {});
  void write(mlir::Value value, mlir::Value tensor, const Exprs &indices, const Exprs &guards = {});
  mlir::Value valueOf(const Expr &index);
  mlir::Value holds(const Exprs &guards);
  mlir::Value zero(mlir::Type type);
  /// `value` is an i64.
  Expr indexFrom(mlir::Value value);
  /// `exprs`, which belong to `op`, in this writer's terms.
  Exprs adopt(IndexedOp op, const Exprs &exprs);

  /// May supply the value of a read at the given indices and guards, in place of the read.
  using ReadHook = llvm::function_ref<mlir::Value(ReadOp, const Exprs &, const Exprs &)>;

  /// Copies `block` with its index `n` replaced by `indices[n]`, and gives what it yields. Where
  /// a guard is negative, the copy reads nothing and its values are meaningless.
  Values copy(mlir::Block &block, const Exprs &indices, const Exprs &guards = {},
              mlir::ValueRange arguments = {}, ReadHook hook = nullptr);

  mlir::ImplicitLocOpBuilder &ir;
  const Domain domain;

private:
  template <typename OpType, typename... Leading>
  OpType create(const Exprs &indices, const Exprs &guards, Leading... leading);

  Values operands;
};

/// Gives a region its block, and what `fill` returns as the values that it yields.
void fillRegion(mlir::Region &region, mlir::TypeRange argumentTypes, const Domain &domain,
                llvm::function_ref<Values(RegionWriter &, mlir::ValueRange arguments)> fill);

/// A map whose results are what `fill` returns.
MapOp createMap(mlir::OpBuilder &builder, mlir::Location location, const Exprs &shape,
                llvm::function_ref<Values(RegionWriter &)> fill);
/// A map that reads `tensor` at `indices`.
mlir::Value createView(mlir::OpBuilder &builder, mlir::Location location, const Exprs &shape,
                       mlir::Value tensor, const Exprs &indices, const Exprs &guards = {});
inline mlir::Value createCopy(mlir::OpBuilder &builder, mlir::Location location,
                              mlir::Value tensor) {
  return createView(builder, location, shapeOf(tensor), tensor, indexRange(shapeOf(tensor).size()));
}

/// The value of `expr`, outside any kernel.
mlir::Value hostValueOf(mlir::ImplicitLocOpBuilder &ir, const Expr &expr);

/// An op with no results and empty regions. `withResults` completes it.
template <typename OpType>
OpType createShell(mlir::OpBuilder &builder, mlir::Location location, const Exprs &shape,
                   const Exprs &over) {
  typename OpType::Properties properties;
  properties.shape = ExprsAttr::get(builder.getContext(), shape);
  properties.over = ExprsAttr::get(builder.getContext(), over);
  return OpType::create(builder, location, mlir::TypeRange(), mlir::ValueRange(), properties);
}

/// Replaces `op` by one with a result for each yielded value. `redirect` sees the new op, and must
/// take all uses away from the old one.
ComputeOp withResults(ComputeOp op, llvm::function_ref<void(ComputeOp)> redirect = nullptr);
/// Makes the last region pass its arguments on.
void fillPlainEpilogue(ComputeOp op, mlir::TypeRange types);

/// Moves `op` to new loops, in which its old index `n` is `indices[n]`. Results are not retyped.
void reindex(ComputeOp op, const Exprs &shape, const Exprs &over, const Exprs &indices);

/// Removes the scalar ops in `block` that nothing uses, and merges equal ones.
void tidy(mlir::Block &block);

} // namespace tensmith::graph
