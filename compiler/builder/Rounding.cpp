#include "compiler/builder/Rounding.h"

#include "compiler/builder/BuilderState.h"
#include "compiler/graph/Rounding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tensmith {

void allowExcessPrecision(Builder &builder) {
  Builder::State &state = builder.state();
  state.function->setDiscardableAttr(graph::kAllowsExcessPrecision, state.ir.getUnitAttr());
}

Scalar convertStrictly(Scalar x, ElementType type) {
  Scalar result = convert(x, type);
  auto rounding = irValueOf(result).getDefiningOp<mlir::arith::TruncFOp>();
  if (rounding && x.type() != type && widened(type) != type)
    rounding->setDiscardableAttr(graph::kMustRound, x.builder().state().ir.getUnitAttr());
  return result;
}

} // namespace tensmith
