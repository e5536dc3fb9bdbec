// Where all readers take the same one place on an axis, as a classifier takes one token, only that
// place is computed. The ops before it then have such readers in turn:
//
//   %y = contract [s0, 8] over [4] { read %x at [i0, i2] }     [1, 8] { read %x at [s0 - 1, i2] }
//   map [8] { read %y at [s0 - 1, i0] }                    ->  read %y at [0, i0]
#include "compiler/graph/RegionWriter.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// Empty if anything else uses a result.
SmallVector<ReadOp> readersOf(Operation *op) {
  if (!llvm::all_of(op->getUsers(), llvm::IsaPred<ReadOp>))
    return {};
  return llvm::map_to_vector(op->getUsers(), llvm::CastTo<ReadOp>);
}

/// The read's index on `axis`, less the loops that take at most one step.
Expr placeOf(ReadOp read, size_t axis) {
  Exprs extents = cast<ComputeOp>(read->getParentOp()).getDomain().extents();
  Exprs indices = indexRange(extents.size());
  for (auto [index, extent] : llvm::zip(indices, extents))
    if (provablyNonNegative(1 - extent))
      index = 0;
  return read.getIndices()[axis].substituteIndices(indices);
}

/// Other symbols than the extent's may get their values after the op.
bool isKnownWith(const Expr &place, const Expr &extent) {
  bool isKnown = true;
  place.walk([&](const Atom &atom) {
    isKnown &=
        !atom.isVariable() || (atom.kind == AtomKind::Symbol && extent.uses(atom.kind, atom.id));
  });
  return isKnown;
}

void narrow(ComputeOp op) {
  SmallVector<ReadOp> readers = readersOf(op);
  Exprs shape = op.getShape(), indices = indexRange(op.getDomain().size());
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    auto places = llvm::map_to_vector(readers, [&](ReadOp read) { return placeOf(read, axis); });
    if (places.empty() || estimate(extent) <= 1 || !llvm::all_equal(places) ||
        !isKnownWith(places.front(), extent))
      continue;
    // A place outside the tensor must not be computed. The axis is then empty, and stays in use so
    // that a staged copy of an operand is empty too.
    indices[axis] += places.front();
    extent = Domain().simplify(max(min(min(extent - places.front(), places.front() + 1), 1), 0));
    for (ReadOp read : readers) {
      Exprs at = read.getIndices();
      at[axis] = at[axis] - places.front();
      read.setIndices(at);
    }
  }
  if (shape == op.getShape())
    return;
  reindex(op, shape, op.getOver(), indices);
  withResults(op, [&](ComputeOp narrowed) { op->replaceAllUsesWith(narrowed); });
}

} // namespace

void narrowResults(func::FuncOp function) {
  std::vector<Operation *> ops = graphOpsOf(function);
  for (Operation *op : llvm::reverse(ops))
    if (isa<MapOp, ReduceOp, ContractOp>(op))
      narrow(cast<ComputeOp>(op));
}

} // namespace tensmith
