#include "compiler/graph/Inline.h"
#include "compiler/graph/Loops.h"
#include "compiler/optimize/Passes.h"

#include <cstring>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// Views, and maps that cost less to recompute than to load.
bool isFree(MapOp map) {
  constexpr unsigned kMaxOps = 5;
  Block &body = map.getBody().front();
  auto isCostly = [](Operation &op) {
    return isa<ReadOp>(op) || isa<math::MathDialect>(op.getDialect());
  };
  bool isCheap =
      viewedRead(map) || (llvm::hasNItemsOrLess(body, kMaxOps) && llvm::none_of(body, isCostly));
  return isCheap && hasSmallIndices(map);
}

TypedAttr elementOf(ConstantOp constant, int64_t position) {
  graph::TensorType tensor = typeOf(constant);
  uint64_t bits = 0;
  std::memcpy(&bits, bytesOf(constant.getValue()).data() + position * tensor.getElementBytes(),
              tensor.getElementBytes());
  Type type = tensor.getElementType();
  APInt value(type.getIntOrFloatBitWidth(), type.isInteger(1) ? uint64_t(bits != 0) : bits);
  if (auto floatType = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat(floatType.getFloatSemantics(), value));
  return IntegerAttr::get(type, value);
}

bool isSplat(ConstantOp constant) {
  ArrayRef<char> bytes = bytesOf(constant.getValue());
  int64_t size = typeOf(constant).getElementBytes();
  return !bytes.empty() && bytes.drop_front(size) == bytes.drop_back(size);
}

class Simplifier {
public:
  void visit(Operation *op) {
    ir.setInsertionPoint(op);
    if (auto constant = dyn_cast<ConstantOp>(op); constant && isSplat(constant))
      return replace(op,
                     createMap(ir, op->getLoc(), shapeOf(constant), [&](RegionWriter &writer) {
                       return Values{arith::ConstantOp::create(writer.ir, elementOf(constant, 0))};
                     })->getResults());
    if (auto concat = dyn_cast<ConcatOp>(op))
      extendEarlierConcat(concat);
    if (auto compute = dyn_cast<ComputeOp>(op))
      simplifyReads(compute);
    if (auto map = dyn_cast<MapOp>(op); map && (removeIdentity(map) || hoistBroadcast(map)))
      return;
    if (isa<ComputeOp, ConstantOp, ConcatOp, CheckOp>(op))
      if (auto [first, isNew] = seen[op->getBlock()].insert(op); !isNew)
        replace(op, (*first)->getResults());
  }

  OpBuilder ir;

  explicit Simplifier(MLIRContext *context) : ir(context) {}

private:
  void replace(Operation *op, ValueRange values) {
    op->replaceAllUsesWith(values);
    op->erase();
  }

  void simplifyReads(ComputeOp op) {
    for (Region &region : op->getRegions()) {
      auto readsFree = [](ReadOp read) {
        auto map = read.getTensor().getDefiningOp<MapOp>();
        return map && isFree(map);
      };
      Block &old = region.front();
      Domain domain = op.getDomain();
      if (llvm::any_of(region.getOps<ReadOp>(), readsFree))
        fillRegion(
            region, old.getArgumentTypes(), domain,
            [&](RegionWriter &writer, ValueRange arguments) {
              return Inliner(writer, isFree).copy(old, indexRange(domain.size()), {}, arguments);
            });
      for (ReadOp read : llvm::make_early_inc_range(region.getOps<ReadOp>()))
        simplifyRead(read, domain);
    }
  }

  static void simplifyRead(ReadOp read, const Domain &domain) {
    if (!read.getGuards().empty())
      return;
    while (auto concat = read.getTensor().getDefiningOp<ConcatOp>())
      if (!forwardToPiece(read, concat, domain))
        break;
    auto constant = read.getTensor().getDefiningOp<ConstantOp>();
    std::optional<int64_t> position = constant ? addressOf(read).constant() : std::nullopt;
    if (!position || *position < 0 ||
        size_t(*position * typeOf(constant).getElementBytes()) >=
            bytesOf(constant.getValue()).size())
      return;
    OpBuilder builder(read);
    read.replaceAllUsesWith(
        arith::ConstantOp::create(builder, read.getLoc(), elementOf(constant, *position))
            .getResult());
    read.erase();
  }

  /// A read that stays within one piece of a concatenation needs only that piece.
  static bool forwardToPiece(ReadOp read, ConcatOp concat, const Domain &domain) {
    Exprs indices = read.getIndices();
    Expr &index = indices[concat.getAxis()];
    for (Value piece : concat.getPieces()) {
      Expr extent = shapeOf(piece)[concat.getAxis()];
      if (!domain.provesNonNegative(index))
        return false;
      if (domain.provesNonNegative(extent - 1 - index)) {
        read.getTensorMutable().assign(piece);
        read.setIndices(indices);
        return true;
      }
      index = index - extent;
    }
    return false;
  }

  /// concat(a, b, c) after concat(a, b) grows the earlier one, so that both can share a buffer.
  static void extendEarlierConcat(ConcatOp concat) {
    Values pieces;
    for (Value piece : concat.getPieces()) {
      pieces.push_back(piece);
      for (Operation *user : piece.getUsers()) {
        auto earlier = dyn_cast<ConcatOp>(user);
        if (earlier && earlier->getBlock() == concat->getBlock() &&
            earlier->isBeforeInBlock(concat) && earlier.getAxis() == concat.getAxis() &&
            llvm::equal(earlier.getPieces(), pieces)) {
          pieces = {earlier};
          break;
        }
      }
    }
    if (pieces.size() > 1)
      concat.getPiecesMutable().assign(pieces);
  }

  bool removeIdentity(MapOp map) {
    ReadOp read = viewedRead(map);
    if (!read || read.getTensor().getType() != map.getResult(0).getType() || !isReshape(map))
      return false;
    replace(map, read.getTensor());
    return true;
  }

  /// A map that ignores an index is computed once along it, and broadcast.
  bool hoistBroadcast(MapOp map) {
    Exprs shape = map.getShape();
    for (auto [index, extent] : llvm::enumerate(shape))
      if (!usesIndex(map.getBody(), index) && extent != 0)
        extent = extent.isConstant() ? Expr(1) : min(extent, 1);
    auto shrinks = [](const Expr &before, const Expr &after) {
      return estimate(after) < estimate(before);
    };
    if (isFree(map) || !shrinks(product(map.getShape()), product(shape)))
      return false;
    Exprs indices = indexRange(shape.size());
    MapOp small = createMap(ir, map.getLoc(), shape, [&](RegionWriter &writer) {
      return writer.copy(map.getBody().front(), indices);
    });
    for (auto [index, before, after] : llvm::zip(indices, map.getShape(), shape))
      if (before != after)
        index = 0;
    replace(map, llvm::map_to_vector(small.getResults(), [&](Value result) {
              return createView(ir, map.getLoc(), map.getShape(), result, indices);
            }));
    return true;
  }

  DenseMap<Block *, DenseSet<Operation *, EqualOps>> seen;
};

} // namespace

void simplify(func::FuncOp function) {
  Simplifier simplifier(function.getContext());
  for (Operation *op : graphOpsOf(function))
    simplifier.visit(op);
  eraseDeadOps(function);
}

} // namespace tensmith
