// The dialect's registration, verifiers and queries. Its expression syntax is in ExprSyntax.cpp.
#include "compiler/graph/Graph.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tensmith {
static llvm::hash_code hash_value(const Expr &expr) { return expr.hash(); }
static llvm::hash_code hash_value(const Exprs &exprs) { return llvm::hash_combine_range(exprs); }
} // namespace tensmith

#include "compiler/graph/GraphDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/graph/GraphAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/graph/GraphInterfaces.cpp.inc"
#include "compiler/graph/GraphTypes.cpp.inc"
#define GET_OP_CLASSES
#include "compiler/graph/GraphOps.cpp.inc"

namespace tensmith::graph {

void GraphDialect::initialize() {
  addAttributes<ExprsAttr>();
  addTypes<TensorType>();
  addOperations<
#define GET_OP_LIST
#include "compiler/graph/GraphOps.cpp.inc"
      >();
}

TensorType TensorType::get(const Exprs &shape, Type elementType) {
  MLIRContext *context = elementType.getContext();
  return get(context, ExprsAttr::get(context, shape), elementType);
}

int64_t TensorType::getElementBytes() const {
  return (getElementType().getIntOrFloatBitWidth() + 7) / 8;
}

Domain ComputeOp::getDomain() {
  Exprs extents = getShape();
  llvm::append_range(extents, getOver());
  return Domain(std::move(extents));
}

void ScatterOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  // Outside a kernel, its writes touch only its own results.
  if (getResults().empty())
    effects.emplace_back(MemoryEffects::Write::get());
}

static LogicalResult verifyIndexing(IndexedOp op, size_t indexCount) {
  if (op.getIndices().size() != indexCount)
    return op->emitOpError() << "has " << op.getIndices().size() << " indices, not " << indexCount;
  auto parent = dyn_cast<ComputeOp>(op->getParentOp());
  size_t loops = parent ? parent.getShape().size() + parent.getOver().size() : 0;
  bool inScope = true;
  for (const Expr &expr : llvm::concat<const Expr>(op.getIndices(), op.getGuards()))
    expr.walk([&](const Atom &atom) {
      inScope &= atom.kind != AtomKind::Index || atom.id < loops;
      inScope &= atom.kind != AtomKind::Operand || atom.id < op.getDynamic().size();
    });
  return inScope ? success() : op->emitOpError("names an index or operand that does not exist");
}

LogicalResult ReadOp::verify() { return verifyIndexing(*this, shapeOf(getTensor()).size()); }
LogicalResult WriteOp::verify() { return verifyIndexing(*this, shapeOf(getTensor()).size()); }
LogicalResult IndexOp::verify() { return verifyIndexing(*this, 1); }
LogicalResult HoldsOp::verify() { return verifyIndexing(*this, 0); }

LogicalResult verifyComputeOp(Operation *op) {
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return scatter.getBases().getTypes() == op->getResultTypes()
               ? success()
               : op->emitOpError("must give the types of its bases");
  auto compute = cast<ComputeOp>(op);
  for (Region &region : op->getRegions())
    if (region.empty() || region.front().empty() || !isa<YieldOp>(region.front().back()))
      return op->emitOpError("has a region that does not end in graph.yield");
  OperandRange yielded = yieldedBy(compute.getResultBlock());
  if (yielded.size() != op->getNumResults())
    return op->emitOpError("must yield one element for each result");
  for (auto [element, result] : llvm::zip(yielded, op->getResults()))
    if (result.getType() != TensorType::get(compute.getShape(), element.getType()))
      return op->emitOpError("has a result that is not its shape of the yielded elements");
  return success();
}

ReadOp soleRead(Region &region) {
  Block &block = region.front();
  auto read = dyn_cast<ReadOp>(block.front());
  bool isSole = read && read->getNextNode() == block.getTerminator() &&
                llvm::equal(yieldedBy(block), read->getResults());
  return isSole ? read : nullptr;
}

ReadOp viewedRead(Operation *op) {
  auto map = dyn_cast_if_present<MapOp>(op);
  return map ? soleRead(map.getBody()) : nullptr;
}

SmallVector<ReadOp> readsOf(Operation *op) {
  SmallVector<ReadOp> reads;
  op->walk([&](ReadOp read) { reads.push_back(read); });
  return reads;
}

Operation *consumerOf(OpOperand &use) {
  Operation *owner = use.getOwner();
  return isa<ReadOp, WriteOp>(owner) ? owner->getParentOp() : owner;
}

Expr addressOf(ReadOp read) {
  Domain domain = cast<ComputeOp>(read->getParentOp()).getDomain();
  return domain.simplify(linearize(read.getIndices(), shapeOf(read.getTensor())));
}

bool usesIndex(IndexedOp op, unsigned index) {
  return llvm::any_of(llvm::concat<const Expr>(op.getIndices(), op.getGuards()),
                      [&](const Expr &expr) { return expr.usesIndex(index); });
}

bool usesIndex(Region &region, unsigned index) {
  return llvm::any_of(region.getOps<IndexedOp>(),
                      [&](IndexedOp op) { return usesIndex(op, index); });
}

std::string labelOf(Location location) {
  if (auto name = dyn_cast<NameLoc>(location))
    return name.getName().str();
  std::string label;
  if (auto fused = dyn_cast<FusedLoc>(location))
    for (Location part : fused.getLocations())
      if (std::string text = labelOf(part); !text.empty())
        label += (label.empty() ? "" : ", ") + text;
  return label;
}

ArrayRef<char> bytesOf(ConstantOp constant) {
  if (auto dense = dyn_cast<DenseElementsAttr>(constant.getValue()))
    return dense.getRawData();
  return cast<DenseResourceElementsAttr>(constant.getValue()).getData();
}

ConstantOp createConstant(OpBuilder &builder, Location location, TensorType type,
                          ArrayRef<char> bytes, std::shared_ptr<const void> owner) {
  constexpr size_t kMaxDenseBytes = 256;
  Type element = type.getElementType();
  auto stored = RankedTensorType::get(
      llvm::map_to_vector(type.getShape(), [](const Expr &dim) { return dim.constantTerm(); }),
      element.isInteger(1) ? builder.getI8Type() : element);
  if (bytes.size() <= kMaxDenseBytes)
    return ConstantOp::create(builder, location, type,
                              DenseElementsAttr::getFromRawBuffer(stored, bytes));
  // Unique names spare MLIR a search for a free one, which is linear in their number.
  std::string name =
      "weights" +
      std::to_string(builder.getContext()->getLoadedDialect<GraphDialect>()->resourceCount++);
  AsmResourceBlob blob(bytes, 1, [owner = std::move(owner)](void *, size_t, size_t) {}, false);
  return ConstantOp::create(builder, location, type,
                            DenseResourceElementsAttr::get(stored, name, std::move(blob)));
}

} // namespace tensmith::graph
