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

bool isReshape(Operation *op) {
  ReadOp read = viewedRead(op);
  if (!read || !read.getGuards().empty())
    return false;
  auto view = cast<ComputeOp>(op);
  Expr position = view.getDomain().simplify(linearize(indexRange(view.getRank()), view.getShape()));
  return product(view.getShape()) == typeOf(read.getTensor()).getNumElements() &&
         addressOf(read) == position;
}

std::vector<Operation *> graphOpsOf(func::FuncOp function) {
  std::vector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<ComputeOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return ops;
}

void walkExprs(Operation *op, function_ref<void(const Expr &)> visit) {
  op->walk([&](Operation *inner) {
    for (NamedAttribute attribute : inner->getAttrDictionary())
      if (auto exprs = dyn_cast<ExprsAttr>(attribute.getValue()))
        llvm::for_each(exprs.getValue(), visit);
    for (Type type : inner->getResultTypes())
      if (auto tensor = dyn_cast<TensorType>(type))
        llvm::for_each(tensor.getShape(), visit);
  });
}

unsigned EqualOps::getHashValue(const Operation *key) {
  auto *op = const_cast<Operation *>(key);
  auto hashOutside = [&](Value value) {
    return op->isAncestor(value.getParentBlock()->getParentOp()) ? llvm::hash_code(0)
                                                                 : hash_value(value);
  };
  llvm::hash_code hash(0);
  op->walk([&](Operation *inner) {
    hash = llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                        inner, hashOutside, OperationEquivalence::ignoreHashValue,
                                        OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

bool EqualOps::isEqual(const Operation *a, const Operation *b) {
  auto isReal = [](const Operation *op) { return op != getEmptyKey() && op != getTombstoneKey(); };
  return a == b || (isReal(a) && isReal(b) &&
                    OperationEquivalence::isEquivalentTo(const_cast<Operation *>(a),
                                                         const_cast<Operation *>(b),
                                                         OperationEquivalence::IgnoreLocations));
}

// A rewrite can find an operand to be the same all along its index. Any index that the others do
// not use will then do.
std::optional<unsigned> queryIndexOf(AttentionOp op) {
  std::optional<unsigned> longest;
  for (auto [index, extent] : llvm::enumerate(op.getShape()))
    if (usesIndex(op.getQuery(), index) && !usesIndex(op.getKey(), index) &&
        !usesIndex(op.getValue(), index) &&
        (!longest || estimate(extent) >= estimate(op.getShape()[*longest])))
      longest = index;
  // The features come last, and may be as free.
  for (unsigned index = 0; !longest && index < op.getShape().size(); ++index)
    if (!usesIndex(op.getKey(), index) && !usesIndex(op.getValue(), index))
      return index;
  return longest;
}

std::optional<unsigned> featureIndexOf(AttentionOp op) {
  for (bool isUsed : {true, false})
    for (unsigned index = op.getShape().size(); index-- > 0;)
      if (usesIndex(op.getValue(), index) == isUsed && !usesIndex(op.getQuery(), index) &&
          !usesIndex(op.getKey(), index) && !usesIndex(op.getScore(), index))
        return index;
  return std::nullopt;
}

Exprs dimensionsOf(CallOp call) {
  Exprs dimensions;
  for (ValueRange tensors : {ValueRange(call.getInputs()), ValueRange(call.getResults())})
    for (Value tensor : tensors)
      llvm::append_range(dimensions, shapeOf(tensor));
  return dimensions;
}

SmallVector<int64_t> tiesOf(CallOp call) {
  if (!call.getDispatch())
    return SmallVector<int64_t>(call.getNumResults(), -1);
  return llvm::to_vector(call.getDispatch()->getAs<DenseI64ArrayAttr>("tied").asArrayRef());
}

// A place is the node's name, around the full text that errors start with.
std::string errorPrefixOf(Location location) {
  auto node = location->findInstanceOf<NameLoc>();
  auto text = node ? dyn_cast<NameLoc>(node.getChildLoc()) : nullptr;
  return text ? text.getName().str() + ": " : "";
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

ArrayRef<char> bytesOf(ElementsAttr value) {
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return dense.getRawData();
  return cast<DenseResourceElementsAttr>(value).getData();
}

ConstantOp createConstant(OpBuilder &builder, Location location, TensorType type,
                          ArrayRef<char> bytes, std::shared_ptr<const void> owner) {
  constexpr size_t kMaxDenseBytes = 256;
  Type element = type.getElementType();
  auto stored = RankedTensorType::get(
      llvm::map_to_vector(type.getShape(), [](const Expr &dim) { return dim.constantTerm(); }),
      element.isInteger(1) ? builder.getI8Type() : element);
  // A dense splat would keep only one element.
  int64_t size = type.getElementBytes();
  if (std::ssize(bytes) == size || (!bytes.empty() && bytes.size() <= kMaxDenseBytes &&
                                    bytes.drop_front(size) != bytes.drop_back(size)))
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
