#include "compiler/plan/Outline.h"

#include "compiler/graph/Loops.h"

#include <numeric>
#include <set>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

class Outliner {
public:
  Outliner(const Launch &launch, const Storage &storage, bool bindsWholeBuffers)
      : launch(launch), storage(storage), bindsWholeBuffers(bindsWholeBuffers) {}

  Outlined run() {
    ComputeOp first = launch.stages.front();
    OpBuilder builder(first.getContext());
    function = func::FuncOp::create(
        first.getLoc(), launch.stages.size() > 1 ? "rows" : first->getName().stripDialect(),
        builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    Values tensors = addArguments(false);
    unsigned rowBuffers = addArguments(true).size();
    function.setType(builder.getFunctionType(function.front().getArgumentTypes(), {}));
    for (ComputeOp stage : launch.stages)
      simplifyLoops(flatten(builder, stage), stage);
    func::ReturnOp::create(builder, function.getLoc());
    return {{function, rowBuffers, usedSymbols()}, tensors, shifts};
  }

private:
  Expr rowLengthOf(Value tensor) const {
    return product(std::span(shapeOf(tensor))
                       .subspan(launch.rowRankOf(tensor.getDefiningOp<ComputeOp>()).value()));
  }

  Values addArguments(bool internal) {
    Values added;
    auto add = [&](Value tensor) {
      if (launch.isInternal(tensor) != internal || arguments.contains(tensor))
        return;
      Expr size =
          internal ? rowLengthOf(tensor) : typeOf(storage.placeOf(tensor).whole).getNumElements();
      arguments[tensor] = function.front().addArgument(
          graph::TensorType::get({size}, typeOf(tensor).getElementType()), function.getLoc());
      added.push_back(tensor);
      if (internal)
        internals.insert(tensor);
      else if (bindsWholeBuffers)
        addShift(tensor);
    };
    for (ComputeOp stage : launch.stages) {
      for (ReadOp read : readsOf(stage))
        if (read.getTensor().getParentBlock() != read->getBlock())
          add(read.getTensor());
      llvm::for_each(stage->getResults(), add);
    }
    return added;
  }

  /// A piece's offset is a symbol, so that pieces share a kernel. What it is a multiple of is not.
  void addShift(Value tensor) {
    Place place = storage.placeOf(tensor);
    if (place.whole == tensor)
      return;
    Expr offset = floorDiv(place.offsetBytes, typeOf(tensor).getElementBytes());
    int64_t grain = std::gcd(offset.constantTerm(), 16);
    for (const Term &term : offset.terms())
      grain = std::gcd(grain, term.coefficient);
    starts[tensor] = grain * Expr::symbol(kFirstShiftSymbol + shifts.size());
    shifts.push_back(floorDiv(offset, grain));
  }

  Expr addressIn(Value tensor, const Exprs &indices, ComputeOp stage) const {
    if (!internals.contains(tensor))
      return starts.lookup(tensor) + dot(indices, storage.placeOf(tensor).strides);
    Order row = orderRange(0, launch.rowRankOf(stage).value());
    return linearize(indices, shapeOf(tensor)) -
           linearize(indexRange(row.size()), pick(stage.getShape(), row)) * rowLengthOf(tensor);
  }

  /// A copy of `stage` that reads and writes the kernel's arguments.
  ComputeOp flatten(OpBuilder &builder, ComputeOp stage) {
    OperationState state(stage.getLoc(), stage->getName());
    state.addAttributes(stage->getAttrDictionary().getValue());
    IRMapping copies;
    for (Region &region : stage->getRegions())
      region.cloneInto(state.addRegion(), copies);
    auto op = cast<ComputeOp>(builder.create(state));
    Domain domain = op.getDomain();
    Block &last = op.getResultBlock();
    // An epilogue runs even if its op sums nothing.
    Domain ofLast = isa<ScatterOp>(op) ? domain : Domain(op.getShape());
    op->walk([&](IndexedOp access) {
      if (!isa<ReadOp, WriteOp>(access))
        return;
      OpOperand &operand = access->getOpOperand(isa<WriteOp>(access));
      Value tensor = operand.get();
      if (tensor.getParentBlock() == access->getBlock())
        tensor = stage->getResult(cast<BlockArgument>(tensor).getArgNumber());
      const Domain &own = access->getBlock() == &last ? ofLast : domain;
      access.setIndices({own.simplify(addressIn(tensor, access.getIndices(), stage))});
      operand.set(arguments.at(tensor));
    });

    if (isa<ScatterOp>(op))
      last.eraseArguments(0, last.getNumArguments());
    auto ir = ImplicitLocOpBuilder::atBlockTerminator(op.getLoc(), &last);
    RegionWriter writer(ir, ofLast);
    for (auto [element, result] : llvm::zip(yieldedBy(last), stage->getResults()))
      writer.write(element, arguments.at(result),
                   {addressIn(result, indexRange(op.getRank()), stage)});
    last.getTerminator()->setOperands({});
    return op;
  }

  void simplifyLoops(ComputeOp op, ComputeOp stage) const {
    bool hasRows = launch.stages.size() > 1;
    if (hasRows)
      flattenRows(op, launch.rowRankOf(stage).value());
    auto scatter = dyn_cast<ScatterOp>(*op);
    if (!isa<MapOp, ReduceOp, ScatterOp, ContractOp>(op) || op->hasAttr(kKeepsLoops) ||
        (scatter && scatter.getIndependent()))
      return;
    Loops loops(op);
    // A contraction's template finds its own way through the result.
    unsigned first = isa<ContractOp>(op) ? op.getRank() : hasRows;
    loops.dropUnitLoops(first);
    loops.splitDivisions(addressesAndGuardsOf(op), first);
    loops.applyTo(op);
    loops = Loops(op);
    loops.mergeContiguous(addressesAndGuardsOf(op), first);
    loops.applyTo(op);
  }

  static void flattenRows(ComputeOp op, unsigned rowRank) {
    Exprs rows = pick(op.getShape(), orderRange(0, rowRank)), shape = {product(rows)};
    llvm::append_range(shape, llvm::drop_begin(op.getShape(), rowRank));
    Exprs indices = delinearize(Expr::index(0), rows);
    llvm::append_range(indices, indexRange(op.getDomain().size() - rowRank, 1));
    reindex(op, shape, op.getOver(), indices);
  }

  std::vector<unsigned> usedSymbols() {
    std::set<unsigned> symbols;
    auto note = [&](const Expr &expr) {
      expr.walk([&](const Atom &atom) {
        if (atom.kind == AtomKind::Symbol)
          symbols.insert(atom.id);
      });
    };
    walkExprs(function, note);
    return {symbols.begin(), symbols.end()};
  }

  const Launch &launch;
  const Storage &storage;
  bool bindsWholeBuffers;
  Exprs shifts;
  DenseMap<Value, Expr> starts;
  func::FuncOp function;
  DenseMap<Value, Value> arguments;
  /// Noted first, since the copy of a stage adds uses that are outside the launch.
  DenseSet<Value> internals;
};

} // namespace

Outlined outline(const Launch &launch, const Storage &storage, bool bindsWholeBuffers) {
  return Outliner(launch, storage, bindsWholeBuffers).run();
}

} // namespace tensmith
