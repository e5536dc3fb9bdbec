#include "compiler/codegen/Staging.h"

#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

Order usedBy(ReadOp read) {
  Order used = orderRange(0, cast<ComputeOp>(read->getParentOp()).getDomain().size());
  std::erase_if(used, [&](unsigned index) { return !usesIndex(read, index); });
  return used;
}

Domain domainAround(Region &region) { return cast<ComputeOp>(region.getParentOp()).getDomain(); }

/// The op's indices in terms of a map's, whose index `n` is the op's `order[n]`.
Exprs inverseOf(const Order &order, unsigned count) {
  Exprs indices(count);
  for (auto [position, index] : llvm::enumerate(order))
    indices[index] = Expr::index(position);
  return indices;
}

void makeSoleRead(Region &region, Value tensor, const Exprs &indices) {
  fillRegion(region, {}, domainAround(region), [&](RegionWriter &writer, ValueRange) {
    return Values{writer.read(tensor, indices)};
  });
}

/// The least and greatest value of an index with constant strides.
std::optional<std::pair<Expr, Expr>> rangeOf(const Expr &index, const Domain &domain) {
  Expr least = index.substituteIndices(Exprs(domain.size())), greatest = least;
  for (auto [loop, extent] : llvm::enumerate(domain.extents())) {
    std::optional<Expr> stride = index.strideOf(loop);
    if (!stride || !stride->isConstant())
      return std::nullopt;
    (stride->constantTerm() < 0 ? least : greatest) += *stride * (extent - 1);
  }
  return std::pair(least, greatest);
}

} // namespace

Value Stager::createMap(Operation *user, const Exprs &shape,
                        function_ref<Values(RegionWriter &)> fill) {
  OpBuilder builder(user);
  MapOp map = graph::createMap(builder, user->getLoc(), shape, fill);
  auto [first, isNew] = made[user->getBlock()].insert(map);
  if (!isNew)
    map.erase();
  return (*first)->getResult(0);
}

void Stager::stage(Region &region, const Order &order) {
  Domain domain = domainAround(region);
  Value staged =
      createMap(region.getParentOp(), pick(domain.extents(), order), [&](RegionWriter &writer) {
        return writer.copy(region.front(), inverseOf(order, domain.size()));
      });
  makeSoleRead(region, staged, pick(indexRange(domain.size()), order));
}

void Stager::stage(ReadOp read, const Order &order) {
  Domain domain = domainAround(*read->getParentRegion());
  auto translate = [&, inverse = inverseOf(order, domain.size())](Exprs exprs) {
    for (Expr &expr : exprs)
      expr = expr.substituteIndices(inverse);
    return exprs;
  };
  Value staged =
      createMap(read->getParentOp(), pick(domain.extents(), order), [&](RegionWriter &writer) {
        return Values{writer.read(read.getTensor(), translate(read.getIndices()),
                                  translate(read.getGuards()))};
      });
  read.getTensorMutable().assign(staged);
  read.setIndices(pick(indexRange(domain.size()), order));
  read.setGuards({});
}

void Stager::putLast(Region &region, unsigned index, function_ref<bool(ReadOp)> isChosen) {
  for (ReadOp read : region.getOps<ReadOp>()) {
    if (!usesIndex(read, index) || !read.getDynamic().empty() ||
        addressOf(read).strideOf(index) == Expr(1) || !isChosen(read))
      continue;
    Order order = usedBy(read);
    std::erase(order, index);
    order.push_back(index);
    stage(read, order);
  }
}

void Stager::alignWeights(ReduceOp op) {
  if (op.getShape().empty())
    return;
  unsigned last = op.getShape().size() - 1;
  auto runsAlong = [&](ReadOp read) { return !isConstant(read) && typicalStride(read, last) == 1; };
  if (llvm::any_of(op.getElements().getOps<ReadOp>(), runsAlong))
    putLast(op.getElements(), last, isConstant);
}

void Stager::pack(Region &region, const Order &outer, unsigned column, const Order &inner,
                  int64_t panelWidth, int64_t group) {
  Domain domain = domainAround(region);
  Order order = outer;
  order.push_back(column);
  llvm::append_range(order, inner);
  Expr columns = domain.extents()[column];
  Exprs shape = pick(domain.extents(), order), source = inverseOf(order, domain.size());
  shape[outer.size()] = ceilDiv(columns, panelWidth);
  shape.emplace_back(panelWidth);
  source[column] = source[column] * panelWidth + Expr::index(order.size());
  if (group > 1) {
    shape[order.size() - 1] = floorDiv(shape[order.size() - 1], group);
    source[order.back()] = source[order.back()] * group + Expr::index(shape.size());
    shape.emplace_back(group);
  }
  Value packed = createMap(region.getParentOp(), shape, [&](RegionWriter &writer) {
    return writer.copy(region.front(), source, {columns - 1 - source[column]});
  });
  Exprs indices = pick(indexRange(domain.size()), order);
  indices[outer.size()] = floorDiv(Expr::index(column), panelWidth);
  indices.push_back(mod(Expr::index(column), panelWidth));
  if (group > 1) {
    indices[order.size() - 1] = floorDiv(Expr::index(order.back()), group);
    indices.push_back(mod(Expr::index(order.back()), group));
  }
  // Left unsimplified, since a template also addresses the padding and what lies beyond.
  makeSoleRead(region, packed, indices);
  soleRead(region).setIndices(indices);
}

bool Stager::pad(ReadOp read, function_ref<bool(const Expr &)> isChannel, int64_t padding) {
  Domain domain = domainAround(*read->getParentRegion());
  const Exprs &indices = read.getIndices();
  Order axes = orderRange(0, indices.size());
  std::ranges::stable_partition(axes, [&](unsigned axis) { return !isChannel(indices[axis]); });
  Exprs shape, source(axes.size()), target, guards;
  for (unsigned axis : axes) {
    auto range = rangeOf(indices[axis], domain);
    if (!range)
      return false;
    source[axis] = Expr::index(shape.size()) + range->first;
    shape.push_back(max(range->second - range->first + 1, 0));
    target.push_back(indices[axis] - range->first);
  }
  // Each guard must bound one index, from below or above.
  for (const Expr &guard : read.getGuards()) {
    std::optional<Expr> bound;
    for (unsigned axis : axes)
      for (int64_t sign : {1, -1})
        if (Expr rest = guard - sign * indices[axis]; !rest.uses(AtomKind::Index))
          bound = sign * source[axis] + rest;
    if (!bound)
      return false;
    guards.push_back(*bound);
  }
  // An index that steps over elements could make the copy larger than what is read of it.
  if (estimate(product(shape)) >
      4 * estimate(product(pick(domain.extents(), indicesUsedBy(*read->getParentRegion())))))
    return false;
  Value padded = createMap(read->getParentOp(), shape, [&](RegionWriter &writer) {
    Value element = writer.read(read.getTensor(), source, guards);
    return Values{padding ? paddedWith(writer, element, guards, padding) : element};
  });
  makeSoleRead(*read->getParentRegion(), padded, target);
  return true;
}

} // namespace tensmith
