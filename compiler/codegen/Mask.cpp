#include "compiler/codegen/Mask.h"

#include "compiler/graph/Inline.h"
#include "compiler/graph/Scalars.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// A sum of a few such constants and sizes fits in 32 bits.
constexpr int64_t kLargestOffset = int64_t{1} << 26;

bool hasBlocksToSkip(AttentionOp op) {
  return op.getOver()[0].constant().value_or(INT64_MAX) > 128;
}

bool isPosition(const Expr &expr) {
  auto isSimple = [](const Term &term) {
    const Atom &atom = term.factors.front();
    return (term.coefficient == 1 || term.coefficient == -1) && term.factors.size() == 1 &&
           (atom.kind == AtomKind::Index || !Expr(atom).uses(AtomKind::Index));
  };
  return !expr.uses(AtomKind::Operand) && llvm::all_of(expr.terms(), isSimple) &&
         expr.constantTerm() > -kLargestOffset && expr.constantTerm() < kLargestOffset;
}

std::optional<Expr> positionOf(Value value, int depth = 4) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0 || !(value.getType().isInteger(32) || value.getType().isInteger(64)))
    return std::nullopt;
  if (isa<arith::TruncIOp>(op))
    return positionOf(op->getOperand(0), depth);
  if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    auto a = positionOf(op->getOperand(0), depth - 1), b = positionOf(op->getOperand(1), depth - 1);
    return a && b ? std::optional(isa<arith::AddIOp>(op) ? *a + *b : *a - *b) : std::nullopt;
  }
  std::optional<Expr> leaf = integerConstantOf(value);
  if (auto index = dyn_cast<IndexOp>(op))
    leaf = index.getIndices().front();
  return leaf && isPosition(*leaf) ? leaf : std::nullopt;
}

/// Those that are all at least zero just where `condition` holds, if they can be told.
Exprs guardsMeantBy(Value condition) {
  if (auto holds = condition.getDefiningOp<HoldsOp>())
    return holds.getGuards();
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  auto a = comparison ? positionOf(comparison.getLhs()) : std::nullopt;
  auto b = comparison ? positionOf(comparison.getRhs()) : std::nullopt;
  if (!a || !b)
    return {};
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate order = comparison.getPredicate();
  if (order == sge || order == sgt)
    return {*a - *b - (order == sgt)};
  return order == sle || order == slt ? Exprs{*b - *a - (order == slt)} : Exprs();
}

/// Adds the map of `tensor`, and those that it reads, if they only compare positions.
bool addComparisons(Value tensor, llvm::SetVector<Operation *> &maps) {
  constexpr size_t kMostMaps = 8;
  auto map = tensor.getDefiningOp<MapOp>();
  if (!map || maps.size() >= kMostMaps)
    return false;
  auto isPlain = [&](Operation &op) {
    if (auto indexed = dyn_cast<IndexedOp>(op)) {
      auto read = dyn_cast<ReadOp>(op);
      return llvm::all_of(indexed.getIndices(), isPosition) &&
             llvm::all_of(indexed.getGuards(), isPosition) &&
             (!read || addComparisons(read.getTensor(), maps));
    }
    return isa<YieldOp, arith::ConstantOp, arith::AddIOp, arith::SubIOp, arith::TruncIOp,
               arith::CmpIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op);
  };
  return !maps.insert(map) || llvm::all_of(map.getBody().front(), isPlain);
}

} // namespace

void Mask::expose(AttentionOp op) {
  DenseSet<Operation *> chosen;
  for (ReadOp read : op.getScore().getOps<ReadOp>())
    if (llvm::SetVector<Operation *> maps; hasBlocksToSkip(op) &&
                                           usesIndex(read, op.getShape().size()) &&
                                           addComparisons(read.getTensor(), maps))
      chosen.insert_range(maps);
  if (!chosen.empty())
    inlineMaps(op, [&](MapOp map) { return chosen.contains(map); });
}

Mask::Mask(AttentionOp op)
    : queryAxis(queryIndexOf(op).value()), keyAxis(op.getShape().size()), keys(op.getOver()[0]) {
  if (hasBlocksToSkip(op))
    findIn(yieldedBy(op.getScore()).front());
}

void Mask::findIn(Value score) {
  Operation *op = score.getDefiningOp();
  if (!op || !visited.insert({score, 0}).second)
    return;
  if (isa<arith::AddFOp, arith::ExtFOp, arith::TruncFOp>(op))
    llvm::for_each(op->getOperands(), [&](Value term) { findIn(term); });
  auto select = dyn_cast<arith::SelectOp>(op);
  for (bool wanted : {true, false}) {
    if (!select || !matchPattern(select.getOperand(1 + wanted), m_NegInfFloat()))
      continue;
    add(select.getCondition(), wanted);
    findIn(select.getOperand(2 - wanted));
  }
}

void Mask::add(Value condition, bool wanted) {
  Operation *op = condition.getDefiningOp();
  if (!op || !visited.insert({condition, wanted}).second)
    return;
  if (wanted ? isa<arith::AndIOp>(op) : isa<arith::OrIOp>(op))
    return add(op->getOperand(0), wanted), add(op->getOperand(1), wanted);
  if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
    return add(op->getOperand(0), !wanted);
  Exprs guards = guardsMeantBy(condition);
  if (!wanted)
    guards = guards.size() == 1 ? Exprs{-1 - guards.front()} : Exprs();
  std::vector<Bound> found;
  for (const Expr &guard : guards) {
    if (!isPosition(guard) || !guard.usesIndex(keyAxis))
      return;
    auto slope = [&](unsigned axis) { return guard.strideOf(axis).value().constantTerm(); };
    found.push_back({guard, slope(queryAxis), slope(keyAxis)});
  }
  llvm::append_range(bounds, found);
  if (wanted && !found.empty())
    conditions.push_back(condition);
}

std::pair<Expr, Expr> Mask::visibleKeys(const Block &block) const {
  Expr first = 0, end = keys;
  Exprs indices = block.indices;
  indices[keyAxis] = 0;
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

} // namespace tensmith
