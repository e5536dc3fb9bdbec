#include "compiler/graph/Ranges.h"

#include <cstring>

using namespace mlir;

namespace tensmith::graph {
namespace {

/// Past this, a double no longer holds every integer.
constexpr Interval kExact = {-0x1p52, 0x1p52};

Interval anyOf(Type type) {
  return type.isInteger() ? Interval::ofSigned(int(type.getIntOrFloatBitWidth()))
                          : Interval{.mayBeNaN = true};
}

Interval hull(const Interval &a, const Interval &b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.mayBeNaN || b.mayBeNaN};
}

Interval asUnsigned(const Interval &range, Type type) {
  return range.low >= 0 ? range : Interval::ofUnsigned(int(type.getIntOrFloatBitWidth()));
}

/// Of a function that is monotonic in each argument.
Interval atCorners(const Interval &a, const Interval &b,
                   function_ref<double(double, double)> function) {
  if (!std::isfinite(a.magnitude() + b.magnitude()) || a.mayBeNaN || b.mayBeNaN)
    return {.mayBeNaN = true};
  auto [low, high] = std::minmax({function(a.low, b.low), function(a.low, b.high),
                                  function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

template <typename Stored>
Interval rangeOfElements(ArrayRef<char> bytes) {
  Interval range{HUGE_VAL, -HUGE_VAL};
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Stored)) {
    Stored element;
    std::memcpy(&element, &bytes[offset], sizeof(Stored));
    range = hull(range, {double(element), double(element), std::isnan(double(element))});
  }
  return range;
}

class Analysis {
public:
  Interval of(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Type type = value.getType();
    std::optional<Interval> range =
        value.getDefiningOp() ? of(value.getDefiningOp()) : std::nullopt;
    if (range && type.isF32()) {
      // Rounding is monotonic, so the bounds round as the values do.
      range = {float(range->low), float(range->high), range->mayBeNaN};
    } else if (!range || !type.isInteger() || !range->within(anyOf(type)) ||
               !range->within(kExact)) {
      range = anyOf(type);
    }
    return known[value] = *range;
  }

private:
  using Result = std::optional<Interval>;

  Result of(Operation *op) {
    auto operand = [&](unsigned n) { return of(op->getOperand(n)); };
    auto unsignedOperand = [&](unsigned n) {
      return asUnsigned(operand(n), op->getOperand(n).getType());
    };
    auto corners = [&](auto function) { return atCorners(operand(0), operand(1), function); };
    auto shifted = [&](const Interval &value, int direction) -> Result {
      Interval amount = operand(1);
      double most = op->getResult(0).getType().getIntOrFloatBitWidth() - 1;
      // A larger shift has no defined result, so any bound holds for it.
      amount = {std::clamp(amount.low, 0.0, most), std::clamp(amount.high, 0.0, most)};
      return atCorners(value, amount, [&](double x, double bits) {
        return std::floor(std::ldexp(x, direction * int(bits)));
      });
    };
    return llvm::TypeSwitch<Operation *, Result>(op)
        .Case([&](ReadOp read) { return ofRead(read); })
        .Case([&](arith::ConstantOp constant) { return ofConstant(constant.getValue()); })
        .Case<arith::ExtSIOp, arith::TruncIOp, arith::SIToFPOp>([&](auto) { return operand(0); })
        .Case<arith::ExtUIOp, arith::UIToFPOp>([&](auto) { return unsignedOperand(0); })
        .Case<arith::AddIOp, arith::AddFOp>([&](auto) { return corners(std::plus()); })
        .Case<arith::SubIOp, arith::SubFOp>([&](auto) { return corners(std::minus()); })
        .Case<arith::MulIOp, arith::MulFOp>([&](auto) { return corners(std::multiplies()); })
        .Case([&](arith::DivFOp) {
          return operand(1).low > 0 ? Result(corners(std::divides())) : std::nullopt;
        })
        .Case<arith::MinSIOp, arith::MinimumFOp>([&](auto) {
          Interval a = operand(0), b = operand(1);
          return Interval{std::min(a.low, b.low), std::min(a.high, b.high), hull(a, b).mayBeNaN};
        })
        .Case<arith::MaxSIOp, arith::MaximumFOp>([&](auto) {
          Interval a = operand(0), b = operand(1);
          return Interval{std::max(a.low, b.low), std::max(a.high, b.high), hull(a, b).mayBeNaN};
        })
        .Case([&](math::RoundEvenOp) {
          Interval x = operand(0);
          return Interval{std::floor(x.low), std::ceil(x.high), x.mayBeNaN};
        })
        .Case([&](arith::SelectOp) { return hull(operand(1), operand(2)); })
        .Case([&](arith::AndIOp) {
          return Interval{0, std::min(unsignedOperand(0).high, unsignedOperand(1).high)};
        })
        .Case<arith::OrIOp, arith::XOrIOp>([&](auto) {
          double most = std::max(unsignedOperand(0).high, unsignedOperand(1).high);
          return Interval::ofUnsigned(most < 1 ? 0 : std::ilogb(most) + 1);
        })
        .Case([&](arith::ShLIOp) { return shifted(operand(0), 1); })
        .Case([&](arith::ShRSIOp) { return shifted(operand(0), -1); })
        .Case([&](arith::ShRUIOp) { return shifted(unsignedOperand(0), -1); })
        .Default(std::nullopt);
  }

  static Result ofConstant(Attribute value) {
    double number = isa<FloatAttr>(value) ? cast<FloatAttr>(value).getValueAsDouble()
                                          : double(cast<IntegerAttr>(value).getInt());
    return std::isnan(number) ? std::nullopt : Result({number, number});
  }

  Result ofRead(ReadOp read) {
    constexpr size_t kMostBytes = 1 << 18;
    constexpr unsigned kMostProducers = 4;
    Result range;
    Type type = read.getType();
    if (auto constant = read.getTensor().getDefiningOp<ConstantOp>()) {
      ArrayRef<char> bytes = bytesOf(constant.getValue());
      if (!bytes.empty() && bytes.size() <= kMostBytes && (type.isF32() || type.isInteger(32)))
        range = type.isF32() ? rangeOfElements<float>(bytes) : rangeOfElements<int32_t>(bytes);
    } else if (auto producer = read.getTensor().getDefiningOp<ComputeOp>();
               producer && !isa<ScatterOp>(producer) && type.isInteger() &&
               depth < kMostProducers) {
      ++depth;
      range = of(
          yieldedBy(producer.getResultBlock())[cast<OpResult>(read.getTensor()).getResultNumber()]);
      --depth;
    }
    return range && !read.getGuards().empty() ? hull(*range, {0, 0}) : range;
  }

  DenseMap<Value, Interval> known;
  unsigned depth = 0;
};

} // namespace

Interval rangeOf(Value value) { return Analysis().of(value); }

llvm::SetVector<Operation *> sliceOf(Value value) {
  llvm::SetVector<Operation *> slice;
  if (value.getDefiningOp())
    slice.insert(value.getDefiningOp());
  for (size_t n = 0; n < slice.size(); ++n)
    for (Value operand : slice[n]->getOperands())
      if (Operation *op = operand.getDefiningOp(); op && op->getBlock() == value.getParentBlock())
        slice.insert(op);
  return slice;
}

bool usesIndex(Value value, unsigned index) {
  return llvm::any_of(sliceOf(value), [&](Operation *op) {
    return isa<IndexedOp>(op) && usesIndex(cast<IndexedOp>(op), index);
  });
}

bool isSameInBlock(const Expr &expr, Domain domain, int64_t block) {
  unsigned last = domain.size() - 1;
  Expr position = Expr::index(last) * block + domain.add(block);
  return !domain.simplify(expr.substitute(AtomKind::Index, last, position)).usesIndex(last + 1);
}

} // namespace tensmith::graph
