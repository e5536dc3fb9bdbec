#include "compiler/codegen/LoopWriter.h"

using namespace mlir;

namespace tensmith {

Values LoopWriter::loop(const Expr &count, ValueRange initial, Body body) {
  Expr extent = domain.simplify(count);
  if (extent.constant().value_or(1) <= 0)
    return initial;
  if (extent == 1)
    return body(0, initial);
  Values bounds = {valueOf(0), valueOf(extent), valueOf(1)};
  auto op = scf::ForOp::create(ir, bounds[0], bounds[1], bounds[2], initial,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard position(ir);
  Scope scope(*this);
  ir.setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(ir, body(let(op.getInductionVar(), extent), op.getRegionIterArgs()));
  return op.getResults();
}

void LoopWriter::loop(const Expr &count, function_ref<void(const Expr &)> body) {
  loop(count, {}, [&](const Expr &index, ValueRange) {
    body(index);
    return Values();
  });
}

Values LoopWriter::loops(const Exprs &counts, ValueRange initial,
                         function_ref<Values(const Exprs &, ValueRange)> body) {
  Exprs indices(counts.size());
  std::function<Values(size_t, ValueRange)> nest = [&](size_t depth, ValueRange carried) {
    if (depth == counts.size())
      return body(indices, carried);
    return loop(counts[depth], carried, [&](const Expr &index, ValueRange inner) {
      indices[depth] = index;
      return nest(depth + 1, inner);
    });
  };
  return nest(0, initial);
}

Values LoopWriter::branch(const Exprs &guards, function_ref<Values()> taken,
                          function_ref<Values()> otherwise) {
  Exprs open = domain.simplifyGuards(guards);
  if (open.empty() || neverHold(open))
    return open.empty() ? taken() : otherwise();
  return branch(holds(open), taken, otherwise);
}

Values LoopWriter::branch(Value condition, function_ref<Values()> taken,
                          function_ref<Values()> otherwise) {
  OperationState state(ir.getLoc(), scf::IfOp::getOperationName(), condition, {});
  for (function_ref<Values()> body : {taken, otherwise}) {
    OpBuilder::InsertionGuard position(ir);
    Scope scope(*this);
    ir.createBlock(state.addRegion());
    state.types = llvm::to_vector(scf::YieldOp::create(ir, body()).getOperandTypes());
  }
  return ir.create(state)->getResults();
}

void LoopWriter::when(const Exprs &guards, function_ref<void()> taken,
                      function_ref<void()> otherwise) {
  auto run = [](function_ref<void()> body) {
    if (body)
      body();
    return Values();
  };
  branch(guards, [&] { return run(taken); }, [&] { return run(otherwise); });
}

Expr LoopWriter::let(const Expr &value, const Expr &bound) {
  Expr simplified = domain.simplify(value);
  if (simplified.isConstant() || bound == 1)
    return bound == 1 ? Expr(0) : simplified;
  return let(valueOf(simplified), bound);
}

Expr LoopWriter::let(Value value, const Expr &bound) {
  Expr index = domain.add(bound);
  bind(index, value);
  return index;
}

} // namespace tensmith
