// A quantization as a model states it (clamp, divide, round, add a zero point, saturate, and then
// the next op's widening and subtraction) takes longer than a shallow product does. All of it is
//
//   clamp(round(x), low, high) + shift
#include "compiler/target/cpu/TightenRounding.h"

#include "compiler/graph/Ranges.h"
#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

struct Rounded {
  Value real;
  double low = -HUGE_VAL, high = HUGE_VAL, shift = 0;
  /// Once it is an integer: the result of the clamp where `real` is NaN.
  double forNaN = 0;

  Interval range() const { return {low + shift, high + shift}; }
  Rounded clamped(double least, double most) const {
    auto limit = [&](double x) { return std::clamp(x, least - shift, most - shift); };
    return {real, limit(low), limit(high), shift, limit(forNaN)};
  }
  Rounded shifted(double amount) const { return {real, low, high, shift + amount, forNaN}; }
};

/// The operand and the constant, if `value` is an `Op` of such.
template <typename Op>
std::optional<std::pair<Value, double>> withConstant(Value value) {
  auto op = value.getDefiningOp<Op>();
  if (!op)
    return std::nullopt;
  for (unsigned side : {1, 0}) {
    Value other = op->getOperand(side);
    std::optional<double> number = floatConstantOf(other);
    if (std::optional<int64_t> integer = integerConstantOf(other))
      number = double(*integer);
    if (number && !std::isnan(*number) && (side || op->template hasTrait<OpTrait::IsCommutative>()))
      return std::pair(op->getOperand(1 - side), *number);
  }
  return std::nullopt;
}

/// The float that `integer` is Builder's saturating conversion of, and the bounds of that.
std::optional<std::pair<Value, Interval>> matchSaturation(Value integer) {
  auto outer = integer.getDefiningOp<arith::SelectOp>();
  Operation *cast = outer ? outer.getFalseValue().getDefiningOp() : nullptr;
  if (!isa_and_present<arith::FPToSIOp, arith::FPToUIOp>(cast))
    return std::nullopt;
  int bits = int(integer.getType().getIntOrFloatBitWidth());
  Interval bounds =
      isa<arith::FPToSIOp>(cast) ? Interval::ofSigned(bits) : Interval::ofUnsigned(bits);
  auto inner = cast->getOperand(0).getDefiningOp<arith::SelectOp>();
  auto raised = inner ? withConstant<arith::MaximumFOp>(inner.getTrueValue()) : std::nullopt;
  if (bits > 16 || !raised || raised->second != bounds.low || !raised->first.getType().isF32() ||
      floatConstantOf(inner.getFalseValue()) != 0)
    return std::nullopt;
  auto compares = [&](Value condition, arith::CmpFPredicate order, unsigned side) {
    auto comparison = condition.getDefiningOp<arith::CmpFOp>();
    return comparison && comparison.getPredicate() == order &&
           comparison->getOperand(side) == raised->first &&
           floatConstantOf(comparison->getOperand(1 - side)) == bounds.high + 1;
  };
  APInt highest;
  bool matches = compares(inner.getCondition(), arith::CmpFPredicate::OLT, 0) &&
                 compares(outer.getCondition(), arith::CmpFPredicate::OLE, 1) &&
                 matchPattern(outer.getTrueValue(), m_ConstantInt(&highest)) &&
                 double(highest.getZExtValue()) == bounds.high;
  return matches ? std::optional(std::pair(raised->first, bounds)) : std::nullopt;
}

class Tightener {
public:
  explicit Tightener(Block &block)
      : block(block), ir(block.getParentOp()->getLoc(), block.getTerminator()) {}

  void run() {
    std::vector<std::pair<Value, Rounded>> integers;
    for (Operation &op : block.without_terminator()) {
      if (op.getNumResults() != 1)
        continue;
      Value value = op.getResult(0);
      if (isWhole(op))
        whole.insert(value);
      ir.setInsertionPoint(&op);
      std::optional<Rounded> rounded = value.getType().isF32() ? ofFloat(value) : ofInteger(value);
      if (rounded)
        known[value] = *rounded;
      if (rounded && value.getType().isInteger())
        integers.emplace_back(value, *rounded);
    }
    // Last first, since a later one may be computed from an earlier one.
    for (auto &[value, rounded] : llvm::reverse(integers)) {
      ir.setInsertionPoint(value.getDefiningOp());
      value.replaceAllUsesWith(emit(rounded, value.getType().getIntOrFloatBitWidth()));
    }
    tidy(block);
  }

private:
  using Result = std::optional<Rounded>;

  Result lookUp(Value value) const {
    auto found = known.find(value);
    return found == known.end() ? std::nullopt : Result(found->second);
  }

  bool isWhole(Operation &op) const {
    auto isWholeTerm = [&](Value term) { return whole.contains(term); };
    return isa<math::RoundEvenOp, arith::SIToFPOp, arith::UIToFPOp>(op) ||
           (isa<arith::AddFOp>(op) && llvm::all_of(op.getOperands(), isWholeTerm));
  }

  Value real(double number) {
    return arith::ConstantOp::create(ir, ir.getF32FloatAttr(float(number)));
  }

  /// Rounding is monotonic, so a clamp before it can come after it instead.
  Rounded ofRounding(Value x, float divisor = 1) {
    auto bound = [&](double number) { return double(std::nearbyint(float(number) / divisor)); };
    if (auto raised = withConstant<arith::MaximumFOp>(x))
      return ofRounding(raised->first, divisor).clamped(bound(raised->second), HUGE_VAL);
    if (auto lowered = withConstant<arith::MinimumFOp>(x))
      return ofRounding(lowered->first, divisor).clamped(-HUGE_VAL, bound(lowered->second));
    auto quotient = withConstant<arith::DivFOp>(x);
    if (quotient && divisor == 1 && quotient->second > 0 &&
        std::isnormal(1 / float(quotient->second)))
      return ofRounding(quotient->first, float(quotient->second));
    // A product's scaled sum of integers has no exact value to keep, and a division would be most
    // of its cost.
    llvm::SetVector<Operation *> slice = sliceOf(x);
    auto takesSum = [](Operation *op) {
      return llvm::any_of(op->getOperands(), [](Value operand) {
        return isa<BlockArgument>(operand) && operand.getType().isInteger();
      });
    };
    bool isScaledSum = isa<ContractOp>(block.getParentOp()) && llvm::any_of(slice, takesSum);
    for (Operation *op : slice)
      if (isScaledSum && isa<arith::AddFOp, arith::MulFOp>(op))
        op->setAttr("fastmath",
                    arith::FastMathFlagsAttr::get(ir.getContext(), arith::FastMathFlags::contract));
    if (divisor == 1)
      return {x};
    return {isScaledSum ? Value(arith::MulFOp::create(ir, x, real(1 / double(divisor))))
                        : arith::DivFOp::create(ir, x, real(divisor))};
  }

  /// Applies an `Op` with a whole constant to what is known of its other operand.
  template <typename Op>
  Result apply(Value value, function_ref<Rounded(const Rounded &, double)> rule) const {
    auto match = withConstant<Op>(value);
    Result operand = match ? lookUp(match->first) : std::nullopt;
    if (!operand || match->second != std::floor(match->second) || std::abs(match->second) > 0x1p17)
      return std::nullopt;
    return rule(*operand, match->second);
  }

  template <typename Add, typename Subtract, typename Min, typename Max>
  Result ofArithmetic(Value value) const {
    for (const Result &result : {
             apply<Add>(value, [](const Rounded &x, double n) { return x.shifted(n); }),
             apply<Subtract>(value, [](const Rounded &x, double n) { return x.shifted(-n); }),
             apply<Min>(value, [](const Rounded &x, double n) { return x.clamped(-HUGE_VAL, n); }),
             apply<Max>(value, [](const Rounded &x, double n) { return x.clamped(n, HUGE_VAL); }),
         })
      if (result && std::abs(result->shift) < 0x1p18)
        return result;
    return std::nullopt;
  }

  Result ofFloat(Value value) {
    if (auto rounding = value.getDefiningOp<math::RoundEvenOp>())
      return ofRounding(rounding.getOperand());
    return ofArithmetic<arith::AddFOp, arith::SubFOp, arith::MinimumFOp, arith::MaximumFOp>(value);
  }

  /// The value of a narrow type has the low bits of what is known of it.
  Result ofInteger(Value value) const {
    if (auto saturation = matchSaturation(value)) {
      auto [x, bounds] = *saturation;
      Result rounded = lookUp(x)           ? lookUp(x)
                       : whole.contains(x) ? Result(Rounded{x})
                                           : std::nullopt;
      if (!rounded)
        return std::nullopt;
      rounded = rounded->clamped(bounds.low, bounds.high);
      rounded->forNaN = -rounded->shift;
      return rounded;
    }
    Operation *op = value.getDefiningOp();
    Result operand = op->getNumOperands() > 0 ? lookUp(op->getOperand(0)) : std::nullopt;
    if (!operand || !op->getOperand(0).getType().isInteger())
      return std::nullopt;
    int bits = int(op->getOperand(0).getType().getIntOrFloatBitWidth());
    Interval held = isa<arith::ExtUIOp>(op) ? Interval::ofUnsigned(bits) : Interval::ofSigned(bits);
    double ofNaN = operand->forNaN + operand->shift;
    if (!operand->range().within(held) || !Interval{ofNaN, ofNaN}.within(held))
      return std::nullopt;
    if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
      return operand;
    return ofArithmetic<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp>(value);
  }

  Value clamped(Value x, double low, double high) {
    auto constant = [&](double n) {
      return arith::ConstantOp::create(ir, ir.getIntegerAttr(x.getType(), int64_t(n)));
    };
    return arith::MinSIOp::create(ir, arith::MaxSIOp::create(ir, x, constant(low)), constant(high));
  }

  Value emit(const Rounded &rounded, unsigned bits) {
    Value x = rounded.real;
    Interval range = rangeOf(x), bounds{rounded.low, rounded.high};
    auto keepIf = [&](arith::CmpFPredicate order, Value kept, double otherwise) {
      return arith::SelectOp::create(ir, arith::CmpFOp::create(ir, order, kept, real(otherwise)),
                                     kept, real(otherwise));
    };
    bool fitsInteger = range.within({-0x1p31, 0x1p31 - 128});
    if (!fitsInteger) {
      // The first of these takes a NaN to the lower bound.
      Value limited = keepIf(arith::CmpFPredicate::OLT,
                             keepIf(arith::CmpFPredicate::OGT, x, bounds.low), bounds.high);
      if (range.mayBeNaN && rounded.forNaN != bounds.low)
        limited =
            arith::SelectOp::create(ir, arith::CmpFOp::create(ir, arith::CmpFPredicate::UNO, x, x),
                                    real(rounded.forNaN), limited);
      x = limited;
    }
    x = arith::FPToSIOp::create(ir, ir.getI32Type(), math::RoundEvenOp::create(ir, x));
    // A saturating pack is one instruction, and what follows it handles twice the lanes.
    constexpr Interval kShort = {INT16_MIN, INT16_MAX};
    if (bits <= 16 && bounds.within(kShort) &&
        Interval{rounded.forNaN, rounded.forNaN}.within(kShort))
      x = resized(ir, clamped(x, kShort.low, kShort.high), 16);
    if (fitsInteger)
      x = clamped(x, bounds.low, bounds.high);
    return resized(ir, plus(ir, x, int64_t(rounded.shift)), bits);
  }

  Block &block;
  ImplicitLocOpBuilder ir;
  DenseMap<Value, Rounded> known;
  DenseSet<Value> whole;
};

} // namespace

void tightenRounding(ComputeOp op) {
  for (Region &region : op->getRegions())
    if (!region.getOps<math::RoundEvenOp>().empty())
      Tightener(region.front()).run();
}

} // namespace tensmith::cpu
