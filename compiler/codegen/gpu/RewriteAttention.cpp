#include "compiler/codegen/gpu/Rewrites.h"

#include "compiler/codegen/gpu/Operands.h"
#include "compiler/graph/Inline.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

/// If an operand is a 16-bit value times a constant, makes it that value, and gives the constant.
double takeFactorOf(Region &operand) {
  auto skip = []<typename Conversion>(Value value, Conversion) {
    auto conversion = value.getDefiningOp<Conversion>();
    return conversion ? conversion.getIn() : value;
  };
  Value half = halfOperandOf(operand);
  auto scaling = skip(half, arith::TruncFOp()).getDefiningOp<arith::MulFOp>();
  APFloat factor(0.0f);
  if (!scaling || !matchPattern(scaling.getRhs(), m_ConstantFloat(&factor)))
    return 1;
  Value unscaled = skip(scaling.getLhs(), arith::ExtFOp());
  if (unscaled.getType() != half.getType())
    return 1;
  yieldedBy(operand).front().getDefiningOp()->setOperand(0, unscaled);
  return factor.convertToDouble();
}

} // namespace

void moveScalesToScores(AttentionOp op) {
  double factor = takeFactorOf(op.getQuery()) * takeFactorOf(op.getKey());
  if (factor == 1)
    return;
  BlockArgument score = op.getScore().getArgument(0);
  auto ir = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), score.getOwner());
  Value constant = arith::ConstantOp::create(ir, ir.getFloatAttr(score.getType(), factor));
  auto scaled = arith::MulFOp::create(ir, score, constant);
  score.replaceAllUsesExcept(scaled, scaled);
}

void inlineMasks(AttentionOp op) {
  constexpr int64_t kMostOps = 12, kLeastGrowth = 16;
  DenseSet<Operation *> chosen;
  for (ReadOp read : op.getScore().getOps<ReadOp>()) {
    auto map = read.getTensor().getDefiningOp<MapOp>();
    auto isSmall = [&](ReadOp source) {
      return source.getDynamic().empty() &&
             kLeastGrowth * estimate(typeOf(source.getTensor()).getNumElements()) <=
                 estimate(product(map.getShape()));
    };
    auto isCheap = [](Operation &inner) { return !isa<math::MathDialect>(inner.getDialect()); };
    if (map && llvm::hasNItemsOrLess(map.getBody().front(), kMostOps) &&
        llvm::all_of(map.getBody().front(), isCheap) && llvm::all_of(readsOf(map), isSmall))
      chosen.insert(map);
  }
  if (!chosen.empty())
    inlineMaps(op, [&](MapOp map) { return chosen.contains(map); });
}

} // namespace tensmith::gpu
