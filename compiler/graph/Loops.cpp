#include "compiler/graph/Loops.h"

#include "compiler/graph/Ranges.h"

#include <cmath>
#include <numeric>

using namespace mlir;

namespace tensmith::graph {

Loops::Loops(ComputeOp op)
    : shape(op.getShape()), over(op.getOver()), indices(indexRange(shape.size() + over.size())) {}

Domain Loops::domain() const {
  Exprs extents = shape;
  llvm::append_range(extents, over);
  return Domain(std::move(extents));
}

Expr Loops::translate(const Expr &expr) const {
  return domain().simplify(expr.substituteIndices(indices));
}

void Loops::reorder(const Order &order) {
  Exprs extents = domain().extents(), images(extents.size());
  size_t rank = shape.size();
  shape.clear();
  over.clear();
  for (auto [position, index] : llvm::enumerate(order)) {
    (index < rank ? shape : over).push_back(extents[index]);
    images[index] = Expr::index(position);
  }
  for (Expr &index : indices)
    index = index.substituteIndices(images);
}

void Loops::dropUnitLoops(unsigned first) {
  Exprs extents = domain().extents();
  Order kept = orderRange(0, extents.size());
  std::erase_if(kept, [&](unsigned index) { return index >= first && extents[index] == 1; });
  reorder(kept);
}

void Loops::replace(unsigned first, unsigned count, const Exprs &extents, const Exprs &images) {
  Exprs all = indexRange(first);
  llvm::append_range(all, images);
  llvm::append_range(
      all, indexRange(shape.size() + over.size() - first - count, first + extents.size()));
  for (Expr &index : indices)
    index = index.substituteIndices(all);
  Exprs &loops = first < shape.size() ? shape : over;
  auto position = loops.begin() + ptrdiff_t(first < shape.size() ? first : first - shape.size());
  loops.insert(loops.erase(position, position + count), extents.begin(), extents.end());
}

void Loops::splitDivisions(const Exprs &exprs, unsigned first) {
  constexpr size_t kMaxLoops = 16;
  for (size_t done = 0; done < exprs.size() && shape.size() + over.size() < kMaxLoops;) {
    Exprs extents = domain().extents();
    std::optional<std::pair<unsigned, Exprs>> split;
    translate(exprs[done]).walk([&](const Atom &atom) {
      if (split || (atom.kind != AtomKind::Div && atom.kind != AtomKind::Mod) ||
          atom.rhs.uses(AtomKind::Index) || atom.rhs.uses(AtomKind::Operand))
        return;
      std::optional<unsigned> index = atom.lhs.asVariable(AtomKind::Index);
      if (!index || *index < first)
        return;
      if (std::optional<Expr> outer = exactDiv(extents[*index], atom.rhs))
        split = {*index, {*outer, atom.rhs}};
    });
    if (!split) {
      ++done;
      continue;
    }
    auto &[index, parts] = *split;
    replace(index, 1, parts, {linearize(indexRange(2, index), parts)});
  }
}

void Loops::mergeContiguous(const Exprs &exprs, unsigned first) {
  for (unsigned inner = shape.size() + over.size(); inner-- > first + 1;) {
    if (inner == shape.size())
      continue;
    Exprs extents = domain().extents();
    auto runsEvenly = [&](const Expr &original) {
      // Not simplified: the inner index is about to leave the range for which that would hold.
      Expr expr = original.substituteIndices(indices);
      std::optional<Expr> wide = expr.strideOf(inner - 1), narrow = expr.strideOf(inner);
      return wide && narrow && *wide == *narrow * extents[inner];
    };
    // Only the sum matters to such expressions, so the outer index can stay at zero.
    if (llvm::all_of(exprs, runsEvenly))
      replace(inner - 1, 2, {extents[inner - 1] * extents[inner]}, {0, Expr::index(inner - 1)});
  }
}

Exprs addressesAndGuardsOf(ComputeOp op) {
  Exprs exprs;
  op->walk([&](IndexedOp indexed) {
    llvm::append_range(exprs, indexed.getIndices());
    llvm::append_range(exprs, indexed.getGuards());
  });
  return exprs;
}

double typicalStride(ReadOp read, unsigned index) {
  Expr address = addressOf(read);
  auto distance = [&](int64_t steps) {
    auto at = [&](int64_t position) {
      return estimate(address.substitute([&](const Atom &atom) -> std::optional<Expr> {
        if (atom.kind == AtomKind::Operand)
          return usesIndex(read.getDynamic()[atom.id], index) ? position : 0;
        if (atom.kind == AtomKind::Index)
          return atom.id == index ? position : 0;
        return std::nullopt;
      }));
    };
    return std::abs(at(steps) - at(0)) / double(steps);
  };
  Expr extent = cast<ComputeOp>(read->getParentOp()).getDomain().extents()[index];
  // A channel shuffle moves far in one step, and an upsampling not at all.
  double first = distance(1),
         mean = distance(std::max<int64_t>(std::llround(estimate(extent)) - 1, 1));
  return first > 0 && mean > 0 ? std::min(first, mean) : std::max(first, mean);
}

Order orderByStride(ReadOp read, const Order &indices) {
  std::map<unsigned, double> strides;
  Order order;
  for (unsigned index : indices) {
    strides[index] = typicalStride(read, index);
    if (strides[index] > 0)
      order.push_back(index);
  }
  llvm::stable_sort(order, [&](unsigned a, unsigned b) { return strides[a] > strides[b]; });
  return order;
}

Order orderRange(unsigned begin, unsigned end) {
  Order order(end - begin);
  std::iota(order.begin(), order.end(), begin);
  return order;
}

Exprs pick(const Exprs &list, const Order &order) {
  Exprs picked;
  for (unsigned index : order)
    picked.push_back(list[index]);
  return picked;
}

Order indicesUsedBy(Region &region) {
  Order used = orderRange(0, cast<ComputeOp>(region.getParentOp()).getDomain().size());
  std::erase_if(used, [&](unsigned index) { return !usesIndex(region, index); });
  return used;
}

} // namespace tensmith::graph
