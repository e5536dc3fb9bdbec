#include "compiler/graph/RegionWriter.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tensmith::graph {
namespace {

Exprs substituteOperands(const Exprs &exprs, function_ref<Expr(unsigned)> replacement) {
  Exprs results = exprs;
  for (Expr &expr : results)
    if (expr.uses(AtomKind::Operand))
      expr = expr.substitute([&](const Atom &atom) {
        return atom.kind == AtomKind::Operand ? std::optional(replacement(atom.id)) : std::nullopt;
      });
  return results;
}

unsigned intern(Values &table, Value value) {
  unsigned position = llvm::find(table, value) - table.begin();
  if (position == table.size())
    table.push_back(value);
  return position;
}

bool neverHolds(const Exprs &simplifiedGuards) { return simplifiedGuards == Exprs{-1}; }

} // namespace

template <typename OpType, typename... Leading>
OpType RegionWriter::create(const Exprs &indices, const Exprs &guards, Leading... leading) {
  Values used;
  auto renumber = [&](unsigned id) { return Expr::operand(intern(used, operands[id])); };
  Exprs ownIndices = substituteOperands(indices, renumber);
  Exprs ownGuards = substituteOperands(guards, renumber);
  return OpType::create(ir, leading..., ExprsAttr::get(ir.getContext(), ownIndices),
                        ExprsAttr::get(ir.getContext(), ownGuards), used);
}

Value RegionWriter::read(Value tensor, const Exprs &indices, const Exprs &guards) {
  Exprs remaining = domain.simplifyGuards(guards);
  Type type = typeOf(tensor).getElementType();
  if (neverHolds(remaining))
    return zero(type);
  // In range, the only index of a dimension of 1 is 0.
  Exprs simplified = domain.simplify(indices);
  for (auto [index, extent] : llvm::zip(simplified, shapeOf(tensor)))
    if (extent == 1)
      index = 0;
  return create<ReadOp>(simplified, remaining, type, tensor);
}

void RegionWriter::write(Value value, Value tensor, const Exprs &indices, const Exprs &guards) {
  create<WriteOp>(domain.simplify(indices), domain.simplifyGuards(guards), value, tensor);
}

Value RegionWriter::valueOf(const Expr &index) {
  Expr simplified = domain.simplify(index);
  if (std::optional<int64_t> value = simplified.constant())
    return arith::ConstantIntOp::create(ir, *value, 64);
  return create<IndexOp>({simplified}, {}, ir.getI64Type());
}

Value RegionWriter::holds(const Exprs &guards) {
  Exprs remaining = domain.simplifyGuards(guards);
  if (remaining.empty() || neverHolds(remaining))
    return arith::ConstantIntOp::create(ir, remaining.empty(), 1);
  return create<HoldsOp>({}, remaining, ir.getI1Type());
}

Value RegionWriter::zero(Type type) { return arith::ConstantOp::create(ir, ir.getZeroAttr(type)); }

Expr RegionWriter::indexFrom(Value value) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  if (auto index = value.getDefiningOp<IndexOp>())
    return adopt(index, index.getIndices()).front();
  return Expr::operand(intern(operands, value));
}

Exprs RegionWriter::adopt(IndexedOp op, const Exprs &exprs) {
  return substituteOperands(exprs, [&](unsigned id) { return indexFrom(op.getDynamic()[id]); });
}

Values RegionWriter::copy(Block &block, const Exprs &indices, const Exprs &guards,
                          ValueRange arguments, ReadHook hook) {
  IRMapping copies;
  copies.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator()) {
    auto indexed = dyn_cast<IndexedOp>(op);
    if (!indexed) {
      Operation *clone = ir.clone(op, copies);
      if (Values folded; !op.hasTrait<OpTrait::ConstantLike>() &&
                         succeeded(ir.tryFold(clone, folded)) && !folded.empty()) {
        copies.map(op.getResults(), folded);
        clone->erase();
      }
      continue;
    }
    auto translate = [&](Exprs exprs) {
      for (Expr &expr : exprs)
        expr = expr.substitute([&](const Atom &atom) -> std::optional<Expr> {
          if (atom.kind == AtomKind::Operand)
            return indexFrom(copies.lookup(indexed.getDynamic()[atom.id]));
          return atom.kind == AtomKind::Index ? std::optional(indices[atom.id]) : std::nullopt;
        });
      return exprs;
    };
    Exprs at = translate(indexed.getIndices()), when = translate(indexed.getGuards());
    if (isa<ReadOp, WriteOp>(op))
      llvm::append_range(when, guards);
    if (auto original = dyn_cast<ReadOp>(op)) {
      Value value = hook ? hook(original, at, when) : Value();
      copies.map(original,
                 value ? value : read(copies.lookupOrDefault(original.getTensor()), at, when));
    } else if (auto store = dyn_cast<WriteOp>(op)) {
      write(copies.lookup(store.getValue()), copies.lookupOrDefault(store.getTensor()), at, when);
    } else {
      copies.map(op.getResult(0), isa<IndexOp>(op) ? valueOf(at.front()) : holds(when));
    }
  }
  return llvm::map_to_vector(yieldedBy(block), [&](Value value) { return copies.lookup(value); });
}

void fillRegion(Region &region, TypeRange argumentTypes, const Domain &domain,
                function_ref<Values(RegionWriter &, ValueRange)> fill) {
  // The old block stays while `fill` runs, so that it can be copied from.
  Block &block = region.emplaceBlock();
  Location location = UnknownLoc::get(region.getContext());
  for (Type type : argumentTypes)
    block.addArgument(type, location);
  auto ir = ImplicitLocOpBuilder::atBlockEnd(location, &block);
  // An epilogue runs even if its op sums nothing, so it must not count on those extents.
  Domain known = domain;
  if (auto op = dyn_cast<ComputeOp>(region.getParentOp());
      op && !isa<MapOp, ScatterOp>(op) && &region == &op->getRegions().back())
    known.truncate(op.getRank());
  RegionWriter writer(ir, std::move(known));
  YieldOp::create(ir, fill(writer, block.getArguments()));
  if (&region.front() != &block)
    region.front().erase();
  tidy(block);
}

MapOp createMap(OpBuilder &builder, Location location, const Exprs &shape,
                function_ref<Values(RegionWriter &)> fill) {
  auto map = createShell<MapOp>(builder, location, shape, {});
  fillRegion(map.getBody(), {}, Domain(shape),
             [&](RegionWriter &writer, ValueRange) { return fill(writer); });
  return cast<MapOp>(withResults(map).getOperation());
}

Value createView(OpBuilder &builder, Location location, const Exprs &shape, Value tensor,
                 const Exprs &indices, const Exprs &guards) {
  auto fill = [&](RegionWriter &writer) { return Values{writer.read(tensor, indices, guards)}; };
  return createMap(builder, location, shape, fill).getResult(0);
}

ComputeOp withResults(ComputeOp op, function_ref<void(ComputeOp)> redirect) {
  OperationState state(op->getLoc(), op->getName());
  state.addAttributes(op->getAttrDictionary().getValue());
  for (Type element : yieldedBy(op.getResultBlock()).getTypes())
    state.addTypes(TensorType::get(op.getShape(), element));
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *replacement = OpBuilder(op).create(state);
  if (redirect)
    redirect(cast<ComputeOp>(replacement));
  op->erase();
  return cast<ComputeOp>(replacement);
}

void fillPlainEpilogue(ComputeOp op, TypeRange types) {
  fillRegion(op->getRegions().back(), types, op.getDomain(),
             [](RegionWriter &, ValueRange arguments) { return Values(arguments); });
}

void reindex(ComputeOp op, const Exprs &shape, const Exprs &over, const Exprs &indices) {
  op.setShape(shape);
  op.setOver(over);
  for (Region &region : op->getRegions()) {
    Block &old = region.front();
    fillRegion(region, old.getArgumentTypes(), op.getDomain(),
               [&](RegionWriter &writer, ValueRange arguments) {
                 return writer.copy(old, indices, {}, arguments);
               });
  }
}

Value hostValueOf(ImplicitLocOpBuilder &ir, const Expr &expr) {
  return IndexOp::create(ir, ir.getI64Type(), ExprsAttr::get(ir.getContext(), {expr}),
                         ExprsAttr::get(ir.getContext(), {}), ValueRange());
}

void tidy(Block &block) {
  llvm::DenseSet<Operation *, EqualOps> seen;
  for (Operation &op : block.without_terminator())
    if (op.getNumResults() > 0)
      if (auto [first, isNew] = seen.insert(&op); !isNew)
        op.replaceAllUsesWith(*first);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (op.getNumResults() > 0 && op.use_empty())
      op.erase();
}

} // namespace tensmith::graph
