// Runs on the fused graph, so only what goes to memory is rounded. What is narrowed is the operands
// of products and what is computed from their results. Inputs, results, biases, masks and the
// statistics of a normalization keep their range and precision.
#include "compiler/graph/Inline.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

SmallVector<Region *> operandsOf(Operation *op) {
  if (auto contract = dyn_cast<ContractOp>(op))
    return {&contract.getLhs(), &contract.getRhs()};
  if (auto attention = dyn_cast<AttentionOp>(op))
    return {&attention.getQuery(), &attention.getKey(), &attention.getValue()};
  return {};
}

bool isOperand(Operation *user) {
  return isa<ReadOp>(user) &&
         llvm::is_contained(operandsOf(user->getParentOp()), user->getParentRegion());
}

class Narrower {
public:
  explicit Narrower(Type half) : half(half) {}

  void run(func::FuncOp function) {
    std::vector<Operation *> ops = graphOpsOf(function);
    for (Operation *op : ops)
      noteActivation(op);
    for (Operation *op : ops) {
      for (Value tensor : op->getResults()) {
        auto type = dyn_cast<graph::TensorType>(tensor.getType());
        if (!type || !type.getElementType().isF32())
          continue;
        if (isa<ConstantOp>(op))
          narrowWeight(tensor);
        else if (isWorthNarrowing(tensor) && canNarrow(tensor, nullptr))
          narrow(tensor);
      }
    }
    for (Operation *op : ops)
      for (Region *region : operandsOf(op))
        roundOperand(region->front());
  }

private:
  void noteActivation(Operation *op) {
    bool isActivation = !operandsOf(op).empty();
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        isActivation |= activations.contains(operand.getDefiningOp());
    });
    if (isActivation)
      activations.insert(op);
  }

  bool isWorthNarrowing(Value tensor) const {
    Operation *op = tensor.getDefiningOp();
    return llvm::any_of(tensor.getUsers(), isOperand) ||
           (activations.contains(op) && isa<MapOp, ContractOp, AttentionOp, ConcatOp>(op));
  }

  /// A concatenation and its pieces change together. `whole` is the one that `tensor` is part of.
  static bool canNarrow(Value tensor, Operation *whole) {
    Operation *op = tensor.getDefiningOp();
    if (!isa_and_present<MapOp, ReduceOp, ContractOp, AttentionOp, ConcatOp>(op) ||
        !llvm::all_of(tensor.getUsers(),
                      [&](Operation *user) { return user == whole || isa<ReadOp>(user); }))
      return false;
    return llvm::all_of(op->getOperands(), [&](Value piece) { return canNarrow(piece, op); });
  }

  /// Makes `read` take the narrow `tensor`, and widen its element.
  static void readNarrow(ReadOp read, Value tensor) {
    Type wide = read.getType();
    read.getTensorMutable().assign(tensor);
    read.getResult().setType(typeOf(tensor).getElementType());
    OpBuilder builder(read.getContext());
    builder.setInsertionPointAfter(read);
    auto widened = arith::ExtFOp::create(builder, read.getLoc(), wide, read.getResult());
    read.getResult().replaceAllUsesExcept(widened, widened);
  }

  Value rounded(Block &block, Value wide) const {
    if (auto widened = wide.getDefiningOp<arith::ExtFOp>();
        widened && widened.getIn().getType() == half)
      return widened.getIn();
    OpBuilder builder(block.getTerminator());
    return arith::TruncFOp::create(builder, wide.getLoc(), half, wide);
  }

  void narrow(Value tensor) const {
    if (typeOf(tensor).getElementType() == half)
      return;
    tensor.setType(graph::TensorType::get(shapeOf(tensor), half));
    for (Operation *user : llvm::to_vector(tensor.getUsers()))
      if (auto read = dyn_cast<ReadOp>(user))
        readNarrow(read, tensor);
    auto op = tensor.getDefiningOp<ComputeOp>();
    if (!op) {
      for (Value piece : tensor.getDefiningOp()->getOperands())
        narrow(piece);
      return;
    }
    Block &block = op.getResultBlock();
    OpOperand &result =
        block.getTerminator()->getOpOperand(cast<OpResult>(tensor).getResultNumber());
    result.set(rounded(block, result.get()));
  }

  /// Of a product, or a table that is gathered from. The copy is folded later.
  void narrowWeight(Value weight) const {
    SmallVector<ReadOp> reads;
    for (Operation *user : weight.getUsers())
      if (auto read = dyn_cast<ReadOp>(user);
          read && (isOperand(read) || (!read.getDynamic().empty() && shapeOf(weight).size() > 1)))
        reads.push_back(read);
    if (reads.empty())
      return;
    OpBuilder builder(weight.getContext());
    builder.setInsertionPointAfterValue(weight);
    MapOp copy = createMap(builder, weight.getLoc(), shapeOf(weight), [&](RegionWriter &writer) {
      Value element = writer.read(weight, indexRange(shapeOf(weight).size()));
      return Values{arith::TruncFOp::create(writer.ir, half, element)};
    });
    for (ReadOp read : reads)
      readNarrow(read, copy.getResult(0));
  }

  /// So that matrix instructions can take an operand that is not stored narrow.
  void roundOperand(Block &block) const {
    OpOperand &result = block.getTerminator()->getOpOperand(0);
    Type wide = result.get().getType();
    if (!wide.isF32())
      return;
    Value narrow = rounded(block, result.get());
    OpBuilder builder(block.getTerminator());
    result.set(arith::ExtFOp::create(builder, narrow.getLoc(), wide, narrow));
    tidy(block);
  }

  Type half;
  DenseSet<Operation *> activations;
};

} // namespace

void lowerPrecision(func::FuncOp function, Type half) {
  Narrower(half).run(function);
  eraseDeadOps(function);
}

} // namespace tensmith
