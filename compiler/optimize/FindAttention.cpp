// Attention is recognized by value, not by a pattern of ops. The weights of a contraction are
// written out as one scalar expression, in which equal values are one. A softmax is then
// `exp(s - max s) / sum exp(s - max s)`, whichever views, casts and scales lie between its ops.
#include "compiler/graph/Inline.h"
#include "compiler/graph/Loops.h"
#include "compiler/optimize/Passes.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

/// With fewer queries the scores are small, and plain kernels use the vectors better.
constexpr double kMinQueries = 8;

/// Whether a map is arithmetic on scores or their statistics, and not a mask or a bias.
bool isOnScorePath(MapOp map, unsigned depth = 12) {
  return depth > 0 && llvm::any_of(readsOf(map), [&](ReadOp read) {
           Operation *producer = read.getTensor().getDefiningOp();
           auto earlier = dyn_cast_if_present<MapOp>(producer);
           return earlier ? isOnScorePath(earlier, depth - 1)
                          : isa_and_present<ContractOp, ReduceOp>(producer);
         });
}

Value withoutFloatCasts(Value value) {
  while (isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

template <typename OpType>
OpType definedBy(Value value) {
  return withoutFloatCasts(value).getDefiningOp<OpType>();
}

/// `x`, if `value` is `isnan(x) ? 0 : x`.
Value guardedAgainstNaN(Value value) {
  auto select = definedBy<arith::SelectOp>(value);
  auto test = select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  bool matches = test &&
                 llvm::is_contained({arith::CmpFPredicate::UNE, arith::CmpFPredicate::UNO},
                                    test.getPredicate()) &&
                 test.getLhs() == test.getRhs() && test.getLhs() == select.getFalseValue() &&
                 matchPattern(select.getTrueValue(), m_AnyZeroFloat());
  return matches ? select.getFalseValue() : Value();
}

class Matcher {
public:
  Matcher(ContractOp sum, Region &weights, Region &values)
      : sum(sum), weights(weights), values(values), rank(sum.getShape().size()),
        ir(sum.getLoc(), sum),
        draft(createShell<MapOp>(ir, sum.getLoc(), sum.getShape(), sum.getOver())) {}
  ~Matcher() { draft.erase(); }

  bool rewrite() {
    // The draft yields the score, and then pairs of values that must turn out to be the same.
    fillRegion(draft.getBody(), {}, cast<ComputeOp>(*sum).getDomain(),
               [&](RegionWriter &writer, ValueRange) { return expandSoftmax(writer); });
    Values yielded(yieldedBy(draft.getBody()));
    if (yielded.empty() || yielded[1] != yielded[2] || yielded[0] != yielded[3])
      return false;
    Block &score = draft.getBody().front();
    score.getTerminator()->setOperands(yielded.front());
    tidy(score);
    ReadOp products = findProducts();
    return products && build(products);
  }

private:
  Values expandSoftmax(RegionWriter &writer) {
    auto onPath = [](MapOp map) { return isOnScorePath(map); };
    Inliner inliner(writer, onPath);
    Value weight = inliner.copy(weights.front(), indexRange(rank + 1)).front();
    if (Value unguarded = guardedAgainstNaN(weight)) {
      zeroForNaN = true;
      weight = unguarded;
    }
    auto quotient = definedBy<arith::DivFOp>(weight);
    auto term = quotient ? definedBy<math::ExpOp>(quotient.getLhs()) : nullptr;
    auto shifted = term ? definedBy<arith::SubFOp>(term.getOperand()) : nullptr;
    if (!shifted)
      return {};
    Value summed = reducedOverKeys<arith::AddFOp>(quotient.getRhs(), inliner);
    Value greatest = reducedOverKeys<arith::MaximumFOp>(shifted.getRhs(), inliner);
    if (!summed || !greatest)
      return {};
    return {withoutFloatCasts(shifted.getLhs()), term, withoutFloatCasts(summed),
            withoutFloatCasts(greatest)};
  }

  static bool isLowest(Value value) { return matchPattern(value, m_NegInfFloat()); }

  /// If `value` is a reduction by `Combiner` over the keys, what it reduces.
  template <typename Combiner>
  Value reducedOverKeys(Value value, Inliner &inliner) {
    if (auto clamped = definedBy<arith::MaximumFOp>(value); clamped && isLowest(clamped.getRhs()))
      value = clamped.getLhs();
    auto read = definedBy<ReadOp>(value);
    auto reduce = read ? read.getTensor().getDefiningOp<ReduceOp>() : nullptr;
    if (!reduce || reduce->getNumResults() != 1 || reduce.getOver() != sum.getOver() ||
        !read.getGuards().empty() || !read.getDynamic().empty() || usesIndex(read, rank))
      return {};
    Block &combiner = reduce.getCombiner().front();
    Value identity = yieldedBy(reduce.getIdentity()).front();
    bool startsRight = std::is_same_v<Combiner, arith::AddFOp>
                           ? matchPattern(identity, m_AnyZeroFloat())
                           : isLowest(identity);
    if (!startsRight || !llvm::hasNItems(combiner, 2) || !isa<Combiner>(combiner.front()))
      return {};
    Exprs indices = read.getIndices();
    indices.push_back(Expr::index(rank));
    return inliner.copy(reduce.getElements().front(), indices).front();
  }

  /// The one read of a contraction that changes with the key.
  ReadOp findProducts() {
    SmallVector<ReadOp> reads = llvm::filter_to_vector(readsOf(draft), [&](ReadOp read) {
      return read.getTensor().getDefiningOp<ContractOp>() && usesIndex(read, rank);
    });
    if (reads.size() != 1 || !reads[0].getGuards().empty() || !reads[0].getDynamic().empty())
      return nullptr;
    auto contract = reads[0].getTensor().getDefiningOp<ContractOp>();
    bool fits = contract.getOver().size() == 1 && reads[0].getType().isF32() &&
                typeOf(sum.getResult(0)).getElementType().isF32();
    return fits ? reads[0] : nullptr;
  }

  bool build(ReadOp products) {
    auto contract = products.getTensor().getDefiningOp<ContractOp>();
    auto op = createShell<AttentionOp>(ir, ir.getFusedLoc({contract.getLoc(), sum.getLoc()}),
                                       sum.getShape(), {sum.getOver()[0], contract.getOver()[0]});
    op.setZeroForNaN(zeroForNaN);
    Domain domain = cast<ComputeOp>(*op).getDomain();
    auto copyInto = [&](Region &target, Region &source, const Exprs &indices) {
      fillRegion(target, source.getArgumentTypes(), domain,
                 [&](RegionWriter &writer, ValueRange arguments) {
                   return writer.copy(source.front(), indices, {}, arguments);
                 });
    };
    Exprs own = indexRange(rank + 1), ofProducts = products.getIndices();
    ofProducts.push_back(Expr::index(rank + 1));
    copyInto(op.getQuery(), contract.getLhs(), ofProducts);
    bool swapped = usesIndex(op.getQuery(), rank);
    copyInto(op.getQuery(), swapped ? contract.getRhs() : contract.getLhs(), ofProducts);
    copyInto(op.getKey(), swapped ? contract.getLhs() : contract.getRhs(), ofProducts);
    copyInto(op.getValue(), values, own);
    copyInto(op.getEpilogue(), sum.getEpilogue(), own);
    fillRegion(op.getScore(), ir.getF32Type(), domain,
               [&](RegionWriter &writer, ValueRange arguments) {
                 Value score = writer
                                   .copy(draft.getBody().front(), own, {}, {},
                                         [&](ReadOp read, const Exprs &, const Exprs &) {
                                           return read == products ? arguments.front() : Value();
                                         })
                                   .front();
                 return Values{score.getType().isF32() ? score : convertToF32(writer.ir, score)};
               });
    if (!fitsTemplate(op)) {
      op.erase();
      return false;
    }
    sum->replaceAllUsesWith(withResults(op));
    return true;
  }

  static Value convertToF32(ImplicitLocOpBuilder &ir, Value value) {
    if (value.getType().isF64())
      return arith::TruncFOp::create(ir, ir.getF32Type(), value);
    return arith::ExtFOp::create(ir, ir.getF32Type(), value);
  }

  bool fitsTemplate(AttentionOp op) const {
    std::optional<unsigned> queries = queryIndexOf(op), features = featureIndexOf(op);
    return queries && features && usesIndex(op.getQuery(), *queries) &&
           usesIndex(op.getValue(), *features) && !usesIndex(op.getQuery(), rank) &&
           estimate(op.getShape()[*queries]) >= kMinQueries;
  }

  ContractOp sum;
  Region &weights, &values;
  unsigned rank;
  ImplicitLocOpBuilder ir;
  MapOp draft;
  bool zeroForNaN = false;
};

bool mayBeSoftmax(Region &operand) {
  return llvm::any_of(operand.getOps<ReadOp>(), [](ReadOp read) {
    auto map = read.getTensor().getDefiningOp<MapOp>();
    auto isQuotient = [](MapOp candidate) {
      return candidate && !candidate.getBody().getOps<arith::DivFOp>().empty();
    };
    // A cast and the guard against NaN may each follow the division.
    for (int step = 0; step < 3 && map && !isQuotient(map); ++step) {
      SmallVector<ReadOp> reads = readsOf(map);
      map = reads.empty() ? nullptr : reads.back().getTensor().getDefiningOp<MapOp>();
    }
    return isQuotient(map);
  });
}

} // namespace

void findAttention(func::FuncOp function) {
  for (Operation *op : graphOpsOf(function)) {
    auto sum = dyn_cast<ContractOp>(op);
    if (!sum || sum.getOver().size() != 1)
      continue;
    auto tryWith = [&](Region &weights, Region &values) {
      return mayBeSoftmax(weights) && Matcher(sum, weights, values).rewrite();
    };
    if (!tryWith(sum.getLhs(), sum.getRhs()))
      tryWith(sum.getRhs(), sum.getLhs());
  }
  eraseDeadOps(function);
}

} // namespace tensmith
