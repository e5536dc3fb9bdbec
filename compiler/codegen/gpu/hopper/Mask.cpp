#include "compiler/codegen/gpu/hopper/Mask.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu::hopper {
namespace {

/// Indices fit in 32 bits.
std::optional<Expr> indexOf(Value value) {
  if (auto narrowing = value.getDefiningOp<arith::TruncIOp>();
      narrowing && value.getType().isInteger(32))
    value = narrowing.getIn();
  auto index = value.getDefiningOp<IndexOp>();
  if (!index || !index.getIndices().front().asVariable(AtomKind::Index))
    return std::nullopt;
  return index.getIndices().front();
}

/// Those that are all at least zero just where `condition` holds, if they can be told.
Exprs guardsMeantBy(Value condition) {
  if (auto holds = condition.getDefiningOp<HoldsOp>())
    return holds.getDynamic().empty() ? holds.getGuards() : Exprs();
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  auto a = comparison ? indexOf(comparison.getLhs()) : std::nullopt;
  auto b = comparison ? indexOf(comparison.getRhs()) : std::nullopt;
  if (!a || !b)
    return {};
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate order = comparison.getPredicate();
  if (order == sge || order == sgt)
    return {*a - *b - (order == sgt)};
  return order == sle || order == slt ? Exprs{*b - *a - (order == slt)} : Exprs();
}

} // namespace

Mask::Mask(const AttentionAxes &axes) : axes(axes) {
  // With so few keys there is no block to skip.
  if (axes.keys.constant().value_or(INT64_MAX) > 128)
    findIn(yieldedBy(AttentionOp(axes.op).getScore()).front());
}

void Mask::findIn(Value score) {
  Operation *op = score.getDefiningOp();
  if (isa_and_present<arith::AddFOp, arith::ExtFOp, arith::TruncFOp>(op))
    llvm::for_each(op->getOperands(), [&](Value term) { findIn(term); });
  auto select = dyn_cast_if_present<arith::SelectOp>(op);
  if (!select || !matchPattern(select.getFalseValue(), m_NegInfFloat()))
    return;
  add(select.getCondition());
  findIn(select.getTrueValue());
}

void Mask::add(Value condition) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return add(both.getLhs()), add(both.getRhs());
  std::vector<Bound> found;
  for (const Expr &guard : guardsMeantBy(condition)) {
    auto slope = [&](unsigned axis) { return guard.strideOf(axis).value_or(INT64_MAX).constant(); };
    auto perQuery = slope(axes.queryAxis), perKey = slope(axes.keyAxis);
    if (!perQuery || !perKey || std::abs(*perQuery) > 1 || std::abs(*perKey) != 1 ||
        std::abs(guard.constantTerm()) >= kMostElements / 2)
      return;
    found.push_back({guard, *perQuery, *perKey});
  }
  llvm::append_range(bounds, found);
  if (!found.empty())
    conditions.push_back(condition);
}

std::pair<Expr, Expr> Mask::visibleKeys(const Block &block) const {
  Expr first = 0, end = axes.keys;
  Exprs indices = block.indices;
  indices[axes.keyAxis] = 0;
  for (const auto &[guard, perQuery, perKey] : bounds) {
    Expr best = guard.substituteIndices(indices) + (perQuery > 0 ? block.queries - 1 : 0);
    perKey > 0 ? first = max(first, -best) : end = min(end, max(best + 1, 0));
  }
  return {first, end};
}

Exprs Mask::guardsOf(const Block &block) const {
  Exprs guards;
  for (const auto &[guard, perQuery, perKey] : bounds)
    guards.push_back(guard.substituteIndices(block.indices) -
                     (perQuery < 0 ? block.queries - 1 : 0) - (perKey < 0 ? block.keys - 1 : 0));
  return guards;
}

} // namespace tensmith::gpu::hopper
