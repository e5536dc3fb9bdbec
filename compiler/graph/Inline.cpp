#include "compiler/graph/Inline.h"

using namespace mlir;

namespace tensmith::graph {
namespace {

void rewriteRegion(Region &region, Inliner::Pick pick) {
  auto isPicked = [&](ReadOp read) {
    auto map = read.getTensor().getDefiningOp<MapOp>();
    return map && pick(map);
  };
  if (llvm::none_of(region.getOps<ReadOp>(), isPicked))
    return;
  Domain domain = cast<ComputeOp>(region.getParentOp()).getDomain();
  Block &old = region.front();
  fillRegion(region, old.getArgumentTypes(), domain,
             [&](RegionWriter &writer, ValueRange arguments) {
               return Inliner(writer, pick).copy(old, indexRange(domain.size()), {}, arguments);
             });
}

} // namespace

Values Inliner::copy(Block &block, const Exprs &indices, const Exprs &guards,
                     ValueRange arguments) {
  return writer.copy(
      block, indices, guards, arguments, [&](ReadOp read, const Exprs &at, const Exprs &when) {
        // A scatter's own targets are the writer's to rename.
        if (isa<ScatterOp>(read.getTensor().getParentRegion()->getParentOp()))
          return Value();
        return element(read, writer.domain.simplify(at), writer.domain.simplifyGuards(when));
      });
}

Value Inliner::element(ReadOp read, const Exprs &indices, const Exprs &guards) {
  auto map = read.getTensor().getDefiningOp<MapOp>();
  if (!map || !pick(map))
    return writer.read(read.getTensor(), indices, guards);
  MLIRContext *context = read.getContext();
  std::tuple<Operation *, Attribute, Attribute> key(map, ExprsAttr::get(context, indices),
                                                    ExprsAttr::get(context, guards));
  if (!computed.contains(key)) {
    Values values = copy(map.getBody().front(), indices, guards);
    if (!guards.empty() && !viewedRead(map))
      for (Value &value : values)
        value = writer.ir.createOrFold<arith::SelectOp>(writer.holds(guards), value,
                                                        writer.zero(value.getType()));
    computed[key] = values;
  }
  return computed[key][cast<OpResult>(read.getTensor()).getResultNumber()];
}

bool hasSmallIndices(Operation *op) {
  constexpr unsigned kMaxOperations = 24;
  unsigned most = 0;
  walkExprs(op, [&](const Expr &expr) {
    unsigned count = 0;
    expr.walk([&](const Atom &atom) {
      count += atom.lhs.uses(AtomKind::Index) || atom.rhs.uses(AtomKind::Index);
    });
    most = std::max(most, count);
  });
  return most <= kMaxOperations;
}

void inlineMaps(ComputeOp op, Inliner::Pick pick) {
  llvm::SetVector<Operation *> inlined;
  for (Region &region : op->getRegions())
    rewriteRegion(region, [&](MapOp map) {
      bool isPicked = pick(map);
      if (isPicked)
        inlined.insert(map);
      return isPicked;
    });
  SmallVector<Location> places;
  for (Operation *map : inlined) {
    if (!map->use_empty())
      continue;
    if (!viewedRead(map))
      places.push_back(map->getLoc());
    map->erase();
  }
  places.push_back(op->getLoc());
  op->setLoc(FusedLoc::get(op->getContext(), places));
}

void inlineViews(ComputeOp op) {
  for (Region &region : op->getRegions())
    rewriteRegion(region, [](MapOp map) { return viewedRead(map) != nullptr; });
}

void replaceByView(OpBuilder &builder, Value tensor, Value source, const Exprs &indices) {
  const Exprs &shape = shapeOf(tensor);
  Domain domain(shape);
  if (tensor.getType() == source.getType() &&
      domain.simplify(indices) == domain.simplify(indexRange(shape.size())))
    return tensor.replaceAllUsesWith(source);
  Value view = createView(builder, tensor.getLoc(), shape, source, indices);
  tensor.replaceAllUsesWith(view);
  llvm::SetVector<Region *> readers;
  for (Operation *user : view.getUsers())
    if (isa<ReadOp>(user))
      readers.insert(user->getParentRegion());
  for (Region *region : readers)
    rewriteRegion(*region, [&](MapOp map) { return map == view.getDefiningOp(); });
  if (view.use_empty())
    view.getDefiningOp()->erase();
}

void eraseDeadOps(func::FuncOp function) {
  std::vector<Operation *> ops = graphOpsOf(function);
  for (Operation *op : llvm::reverse(ops))
    if (op->getNumResults() > 0 && op->use_empty() && isa<GraphDialect>(op->getDialect()) &&
        !isa<CallOp>(op))
      op->erase();
}

} // namespace tensmith::graph
