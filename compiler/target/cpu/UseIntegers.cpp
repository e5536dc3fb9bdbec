// With a = x - zx and w = y - zy, a product of dequantized tensors is
//
//   sum(a*sx * w*sy) = sx*sy * sum(a*w)
//
// where the scales are the same along the sum. In pairs of 16 bits, a and w are multiplied as they
// are. In quads of bytes, y is signed and x as the processor wants it, and the zero points are made
// up for later:
//
//   sum(a*w) = sum(x*y) - zx*sum(y) - zy*sum(a)
#include "compiler/target/cpu/UseIntegers.h"

#include "compiler/codegen/Products.h"
#include "compiler/graph/Inline.h"
#include "compiler/graph/Ranges.h"
#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// A value that is `code - zeroPoint`, where the code is a widened read.
struct Centered {
  explicit Centered(Value integer) : code(integer) {
    if (auto difference = integer.getDefiningOp<arith::SubIOp>())
      std::tie(code, zeroPoint) = std::pair(difference.getLhs(), difference.getRhs());
    if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(code.getDefiningOp()))
      read = code.getDefiningOp()->getOperand(0).getDefiningOp<ReadOp>();
  }

  bool isByte() { return read && read.getType().isInteger(8) && code.getType().isInteger(32); }
  bool isSigned() const { return code.getDefiningOp<arith::ExtSIOp>() != nullptr; }
  std::optional<int64_t> constantZeroPoint() const {
    return zeroPoint ? integerConstantOf(zeroPoint) : 0;
  }
  /// Whether padding can be a byte of the code's kind.
  bool hasByteForZero() const {
    std::optional<int64_t> zero = constantZeroPoint();
    return zero && (isSigned() ? llvm::isInt<8>(*zero) : llvm::isUInt<8>(uint64_t(*zero)));
  }

  Value code, zeroPoint;
  ReadOp read;
};

/// One side of a product, as `integer * scale`. The values lie in the operand's own region, or in
/// the map that it reads.
struct Operand {
  Value integer, scale;
  MapOp map;
  /// Take the values' block to the product's indices.
  Exprs indices, guards;

  /// It is zero where a guard fails.
  Value at(RegionWriter &writer, Value value, const Exprs &position) const {
    auto translate = [&](Exprs exprs) {
      for (Expr &expr : exprs)
        expr = expr.substituteIndices(position);
      return exprs;
    };
    Value copy = copyValue(writer, value, translate(indices), translate(guards));
    return guards.empty() ? copy : paddedWith(writer, copy, translate(guards), 0);
  }
};

bool onlyWidens(MapOp map) {
  return llvm::all_of(
      map.getBody().front(),
      llvm::IsaPred<ReadOp, YieldOp, arith::ConstantOp, arith::ExtSIOp, arith::ExtUIOp>);
}

std::optional<Operand> matchOperand(Region &region) {
  Operand operand{.indices = indexRange(cast<ComputeOp>(region.getParentOp()).getDomain().size())};
  Value value = yieldedBy(region).front();
  ReadOp read = soleRead(region);
  auto map = read ? read.getTensor().getDefiningOp<MapOp>() : nullptr;
  if (map && map->getNumResults() == 1 && read.getDynamic().empty()) {
    operand = {{}, {}, map, read.getIndices(), read.getGuards()};
    value = yieldedBy(map.getBody()).front();
  }
  auto isConverted = [](Value real) { return real.getDefiningOp<arith::SIToFPOp>() != nullptr; };
  if (auto product = value.getDefiningOp<arith::MulFOp>()) {
    std::tie(value, operand.scale) = std::pair(product.getLhs(), product.getRhs());
    if (!isConverted(value))
      std::swap(value, operand.scale);
  }
  operand.integer = isConverted(value) ? value.getDefiningOp()->getOperand(0) : value;
  bool isShort = operand.integer.getType().isInteger() &&
                 rangeOf(operand.integer).within(Interval::ofSigned(16));
  return isShort ? std::optional(operand) : std::nullopt;
}

Value widenedTo32(ImplicitLocOpBuilder &ir, Value narrow, bool isSigned) {
  return isSigned ? resized(ir, narrow, 32) : arith::ExtUIOp::create(ir, ir.getI32Type(), narrow);
}

/// The forms in which products have had their codes stored.
struct Copies {
  struct Copy {
    /// It holds the codes less `offset`.
    Value tensor;
    int64_t offset;
    bool areCodesSigned, isSigned;
  };

  /// Has the codes' other readers, such as a residual sum, take the copy too. The producer then
  /// writes only that.
  void share() {
    for (auto &[codes, copy] : ofCodes) {
      Operation *producer = codes.getDefiningOp();
      // The sizes of a branch's or a loop's results get their values only some way after it.
      if (!isa_and_present<ComputeOp, ConcatOp, ConstantOp>(producer) ||
          producer->getBlock() != copy.tensor.getParentBlock())
        continue;
      copy.tensor.getDefiningOp()->moveAfter(producer);
      for (Operation *user : llvm::to_vector(codes.getUsers()))
        if (auto read = dyn_cast<ReadOp>(user); read && !maps.contains(read->getParentOp()))
          redirect(read, copy);
    }
  }

  static void redirect(ReadOp read, const Copy &copy) {
    Operation *widening = read->hasOneUse() ? *read->user_begin() : nullptr;
    if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(widening) ||
        isa<arith::ExtSIOp>(widening) != copy.areCodesSigned || !read.getGuards().empty() ||
        !widening->getResult(0).getType().isInteger(32) || !isa<MapOp>(read->getParentOp()))
      return;
    read.getTensorMutable().assign(copy.tensor);
    read.getResult().setType(typeOf(copy.tensor).getElementType());
    ImplicitLocOpBuilder ir(widening->getLoc(), widening);
    Value held = widenedTo32(ir, read, copy.isSigned);
    widening->getResult(0).replaceAllUsesWith(plus(ir, held, copy.offset));
    widening->erase();
  }

  llvm::MapVector<Value, Copy> ofCodes;
  DenseSet<Operation *> maps;
};

class Rewriter {
public:
  Rewriter(ContractOp op, const Machine &machine, Copies &copies)
      : op(op), machine(machine), copies(copies), builder(op),
        domain(cast<ComputeOp>(*op).getDomain()), rank(op.getShape().size()),
        type(yieldedBy(op.getLhs()).front().getType()) {}

  bool run() {
    std::optional<Operand> a = matchOperand(op.getLhs()), w = matchOperand(op.getRhs());
    if (!a || !w || !(type.isF32() || type.isInteger(32) || type.isInteger(64)) ||
        !movesOut(*a, a->scale) || !movesOut(*w, w->scale))
      return false;
    if (!a->map)
      std::swap(a, w);
    std::tie(lhs, rhs) = std::pair(*a, *w);
    std::optional<int64_t> depth = product(op.getOver()).constant();
    double largestSum = (depth ? double(*depth) : HUGE_VAL) * rangeOf(lhs.integer).magnitude() *
                        rangeOf(rhs.integer).magnitude();
    // A sum in i32 wraps around as the model says. Others must not.
    if (type.isInteger(32) || largestSum <= INT32_MAX)
      finish(suitsQuads() ? multiplyQuads() : multiplyPairs());
    else if (type.isInteger(64) && largestSum < 0x1p53)
      finish(multiplyDoubles());
    return op->use_empty();
  }

private:
  using Element = function_ref<Value(RegionWriter &)>;

  /// Whether `value` is the same all along the sum, and so can be computed after it.
  bool movesOut(const Operand &operand, Value value) const {
    auto isSummed = [&](const Expr &index) {
      return llvm::any_of(orderRange(rank, domain.size()),
                          [&](unsigned axis) { return index.usesIndex(axis); });
    };
    for (auto [axis, index] : llvm::enumerate(operand.indices)) {
      if (!value || !usesIndex(value, axis))
        continue;
      bool staysInside =
          operand.guards.empty() ||
          (domain.provesNonNegative(index) &&
           domain.provesNonNegative(MapOp(operand.map).getShape()[axis] - 1 - index));
      if (isSummed(index) || !staysInside)
        return false;
    }
    return true;
  }

  /// The result's indices, with a zero for each summed one.
  Exprs outsideSum() const {
    Exprs position = indexRange(rank);
    position.resize(domain.size());
    return position;
  }

  Value afterSum(RegionWriter &writer, Operand operand, Value value) const {
    operand.guards.clear();
    return operand.at(writer, value, outsideSum());
  }

  bool uses(const Operand &operand, unsigned axis) const {
    return llvm::any_of(llvm::enumerate(operand.indices), [&](auto entry) {
      return entry.value().usesIndex(axis) && usesIndex(operand.integer, entry.index());
    });
  }

  double columns() {
    double count = 1;
    for (auto [axis, extent] : llvm::enumerate(op.getShape()))
      count *= uses(rhs, axis) && !uses(lhs, axis) ? estimate(extent) : 1;
    return count;
  }

  bool hasSignedWeights() const { return rangeOf(rhs.integer).within(Interval::ofSigned(8)); }

  bool suitsQuads() {
    // With fewer columns, summing the rows costs more than the bytes save.
    constexpr double kColumnsWorthRowSums = 64;
    Centered x(lhs.integer), y(rhs.integer);
    if (!machine.prefersBytes() || !lhs.map || !x.isByte() || columns() < 2 ||
        !movesOut(lhs, x.zeroPoint) || (!lhs.guards.empty() && !x.hasByteForZero()))
      return false;
    return hasSignedWeights() || (y.isByte() && rhs.guards.empty() && movesOut(rhs, y.zeroPoint) &&
                                  columns() >= kColumnsWorthRowSums);
  }

  /// A tensor of `value + offset` in `bits`, for each element of the first operand's map.
  Value store(Value value, int64_t offset, unsigned bits) {
    MapOp source = lhs.map;
    OpBuilder before(source);
    return createMap(before, source.getLoc(), source.getShape(),
                     [&](RegionWriter &writer) {
                       Value copy = copyValue(writer, value, indexRange(source.getShape().size()));
                       return Values{resized(writer.ir, plus(writer.ir, copy, offset), bits)};
                     })
        .getResult(0);
  }

  Value contract(Element left, Element right) {
    auto product = createShell<ContractOp>(builder, op.getLoc(), op.getShape(), op.getOver());
    for (auto [region, element] : {std::pair(&product.getLhs(), left), {&product.getRhs(), right}})
      fillRegion(*region, {}, domain,
                 [&](RegionWriter &writer, ValueRange) { return Values{element(writer)}; });
    fillPlainEpilogue(product, yieldedBy(product.getLhs()).getTypes());
    return withResults(product)->getResult(0);
  }

  Value widened(RegionWriter &writer, const Operand &operand, unsigned bits) const {
    return resized(writer.ir, operand.at(writer, operand.integer, indexRange(domain.size())), bits);
  }

  /// Has the first operand stored in 16 bits, and gives a read of that.
  Value readShorts(RegionWriter &writer) {
    // A depthwise convolution would take twice the memory, for the sake of vectors.
    if (!lhs.map || (machine.isMicrocontroller && columns() < 2))
      return resized(writer.ir, widened(writer, lhs, 32), 16);
    Value stored = store(lhs.integer, 0, 16);
    if (std::optional<int64_t> zeroPoint = Centered(lhs.integer).constantZeroPoint())
      noteCopy(stored, *zeroPoint, /*isSigned=*/true);
    return writer.read(stored, lhs.indices, lhs.guards);
  }

  Value multiplyPairs() {
    return contract(
        [&](RegionWriter &writer) {
          return arith::ExtSIOp::create(writer.ir, writer.ir.getI32Type(), readShorts(writer));
        },
        [&](RegionWriter &writer) { return widened(writer, rhs, 32); });
  }

  /// Exact, and far faster than products in i64.
  Value multiplyDoubles() {
    auto real = [&](const Operand &operand) {
      return [&](RegionWriter &writer) {
        return arith::SIToFPOp::create(writer.ir, writer.ir.getF64Type(),
                                       widened(writer, operand, 32));
      };
    };
    if (!lhs.map)
      return contract(real(lhs), real(rhs));
    OpBuilder before(lhs.map);
    Value stored =
        createMap(before, op.getLoc(), lhs.map.getShape(), [&](RegionWriter &writer) {
          Value copy = copyValue(writer, lhs.integer, indexRange(writer.domain.size()));
          return Values{arith::SIToFPOp::create(writer.ir, writer.ir.getF64Type(), copy)};
        }).getResult(0);
    return contract(
        [&](RegionWriter &writer) { return writer.read(stored, lhs.indices, lhs.guards); },
        real(rhs));
  }

  Value multiplyQuads() {
    Centered x(lhs.integer), y(rhs.integer);
    bool isSigned = !machine.multipliesUnsignedBytes();
    int64_t raise = 128 * (int64_t(x.isSigned()) - isSigned), lower = y.isSigned() ? 0 : -128;
    Value bytes = store(x.code, raise, 8);
    noteCopy(bytes, -raise, isSigned);
    auto weight = [&](RegionWriter &writer) {
      return hasSignedWeights()
                 ? widened(writer, rhs, 32)
                 : plus(writer.ir, rhs.at(writer, y.code, indexRange(domain.size())), lower);
    };
    auto readByte = [&](RegionWriter &writer) -> Value {
      Value byte = writer.read(bytes, lhs.indices, lhs.guards);
      int64_t padding = x.constantZeroPoint().value_or(0) + raise;
      if (!lhs.guards.empty() && padding != 0)
        byte = paddedWith(writer, byte, lhs.guards, padding);
      return widenedTo32(writer.ir, byte, isSigned);
    };
    auto zeroPoint = [&](RegionWriter &writer, const Operand &operand, Value value, int64_t add) {
      return plus(writer.ir,
                  value ? afterSum(writer, operand, value) : writer.zero(writer.ir.getI32Type()),
                  add);
    };
    Value sums = contract(readByte, weight);
    if (x.constantZeroPoint() != -raise)
      sums = subtractProduct(sums, sumOf(weight), [&](RegionWriter &writer) {
        return zeroPoint(writer, lhs, x.zeroPoint, raise);
      });
    if (hasSignedWeights())
      return sums;
    auto centered = [&](RegionWriter &writer) -> Value {
      return arith::SubIOp::create(writer.ir, readByte(writer),
                                   zeroPoint(writer, lhs, x.zeroPoint, raise));
    };
    return subtractProduct(sums, sumOf(centered), [&](RegionWriter &writer) {
      return zeroPoint(writer, rhs, y.zeroPoint, lower);
    });
  }

  /// The result's shape, with a 1 for each axis that `region` ignores.
  Exprs shapeUsedBy(Region &region) {
    Exprs shape = op.getShape();
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (!usesIndex(region, axis))
        extent = 1;
    return shape;
  }

  /// Over the product's summed indices. Reads broadcast it.
  Value sumOf(Element element) {
    auto sum = createShell<ReduceOp>(builder, op.getLoc(), op.getShape(), op.getOver());
    fillRegion(sum.getElements(), {}, domain,
               [&](RegionWriter &writer, ValueRange) { return Values{element(writer)}; });
    sum.setShape(shapeUsedBy(sum.getElements()));
    fillSum(sum, builder.getI32Type());
    fillPlainEpilogue(sum, builder.getI32Type());
    return withResults(sum)->getResult(0);
  }

  /// A map of its own, so that it folds if it needs only weights. Reads broadcast it.
  Value smallMap(Element element) {
    MapOp map = createMap(builder, op.getLoc(), op.getShape(),
                          [&](RegionWriter &writer) { return Values{element(writer)}; });
    map.setShape(shapeUsedBy(map.getBody()));
    return withResults(map)->getResult(0);
  }

  Value subtractProduct(Value sums, Value tensor, Element factor) {
    Exprs here = indexRange(rank);
    Value correction = smallMap([&](RegionWriter &writer) {
      return arith::MulIOp::create(writer.ir, writer.read(tensor, here), factor(writer));
    });
    return createMap(builder, op.getLoc(), op.getShape(),
                     [&](RegionWriter &writer) {
                       return Values{arith::SubIOp::create(writer.ir, writer.read(sums, here),
                                                           writer.read(correction, here))};
                     })
        .getResult(0);
  }

  void finish(Value sums) {
    Value scales;
    if (lhs.scale || rhs.scale)
      scales = smallMap([&](RegionWriter &writer) -> Value {
        Values factors;
        for (const Operand *operand : {&lhs, &rhs})
          if (operand->scale)
            factors.push_back(afterSum(writer, *operand, operand->scale));
        return factors.size() == 1 ? factors[0]
                                   : arith::MulFOp::create(writer.ir, factors[0], factors[1]);
      });
    MapOp result = createMap(builder, op.getLoc(), op.getShape(), [&](RegionWriter &writer) {
      Value sum = writer.read(sums, indexRange(rank));
      if (sum.getType().isF64())
        sum = arith::FPToSIOp::create(writer.ir, type, sum);
      if (type.isInteger())
        return Values{resized(writer.ir, sum, type.getIntOrFloatBitWidth())};
      sum = arith::SIToFPOp::create(writer.ir, type, sum);
      if (scales)
        sum = arith::MulFOp::create(writer.ir, sum, writer.read(scales, indexRange(rank)));
      return Values{sum};
    });
    op->replaceAllUsesWith(result);
  }

  void noteCopy(Value stored, int64_t offset, bool isSigned) {
    Centered x(lhs.integer);
    const Exprs &shape = shapeOf(stored);
    copies.maps.insert(stored.getDefiningOp());
    if (x.read && x.code.getType().isInteger(32) && x.read.getGuards().empty() &&
        shapeOf(x.read.getTensor()) == shape &&
        x.read.getIndices() == Domain(shape).simplify(indexRange(shape.size())))
      copies.ofCodes.insert({x.read.getTensor(), {stored, offset, x.isSigned(), isSigned}});
  }

  ContractOp op;
  const Machine &machine;
  Copies &copies;
  OpBuilder builder;
  Domain domain;
  unsigned rank;
  Type type;
  Operand lhs, rhs;
};

} // namespace

bool useIntegers(func::FuncOp function, const Machine &machine) {
  std::vector<ContractOp> products;
  function.walk([&](ContractOp op) { products.push_back(op); });
  Copies copies;
  for (ContractOp op : products)
    for (ReadOp read : readsOf(op))
      if (auto map = read.getTensor().getDefiningOp<MapOp>())
        inlineMaps(map, onlyWidens);
  bool hasChanged = false;
  for (ContractOp op : products)
    hasChanged |= Rewriter(op, machine, copies).run();
  copies.share();
  eraseDeadOps(function);
  return hasChanged;
}

} // namespace tensmith::cpu
