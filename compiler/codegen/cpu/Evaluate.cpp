// Emits a region's scalar ops in a kernel, widened to vectors where their operands are.
#include "compiler/codegen/cpu/Instructions.h"
#include "compiler/graph/Ranges.h"
#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

/// The other operand, if `value` is an `Op` with that constant.
template <typename Op>
Value operandBeside(Value value, int64_t constant) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  return op && integerConstantOf(op.getRhs()) == constant ? op.getLhs() : Value();
}

/// The 64-bit product of two i32 in builder/FixedPoint.h's `fixedProduct`, if `op` ends one.
arith::MulIOp matchFixedProduct(Operation &op) {
  if (!isa<arith::TruncIOp>(op) || !op.getResult(0).getType().isInteger(32))
    return nullptr;
  Value shifted = operandBeside<arith::MinSIOp>(op.getOperand(0), INT32_MAX);
  Value exact = operandBeside<arith::AddIOp>(operandBeside<arith::ShRSIOp>(shifted, 31), 1 << 30);
  auto product = exact ? exact.getDefiningOp<arith::MulIOp>() : nullptr;
  auto isWord = [](Value factor) { return rangeOf(factor).within(Interval::ofSigned(32)); };
  return product && llvm::all_of(product.getOperands(), isWord) ? product : nullptr;
}

class Evaluator {
public:
  Evaluator(KernelWriter &writer, const Exprs &indices, const Exprs &guards,
            const Assumption &assumed, WriteHook hook)
      : writer(writer), ir(writer.ir), indices(indices), outerGuards(guards), assumed(assumed),
        hook(hook) {}

  Values run(Block &block, ValueRange arguments) {
    values.map(block.getArguments(), arguments);
    for (Operation &op : block.without_terminator()) {
      auto indexed = dyn_cast<IndexedOp>(op);
      if (Value result = indexed ? emitIndexed(indexed) : emitArithmetic(op))
        values.map(op.getResult(0), result);
    }
    return llvm::map_to_vector(yieldedBy(block), [&](Value value) { return values.lookup(value); });
  }

private:
  Value emitIndexed(IndexedOp op) {
    // Operands are numbered for each op, so their values must not outlast it.
    std::optional<IndexEmitter::Scope> scope;
    if (!op.getDynamic().empty())
      scope.emplace(writer);
    if (needsWideIndices(op))
      return emitWideIndex(op);
    for (auto [id, operand] : llvm::enumerate(op.getDynamic()))
      writer.bind(Expr::operand(id), narrowed(values.lookup(operand)));

    Exprs guards;
    for (const Expr &guard : op.getGuards()) {
      if (!llvm::is_contained(assumed.guards, guard))
        guards.push_back(guard.substituteIndices(indices));
      else if (!assumed.hold)
        guards.emplace_back(-1);
    }
    if (isa<HoldsOp>(op))
      return writer.holds(writer.domain.simplifyGuards(guards));
    Expr address = op.getIndices().front().substituteIndices(indices);
    llvm::append_range(guards, outerGuards);
    if (isa<IndexOp>(op))
      return widened(address);
    auto write = dyn_cast<WriteOp>(*op);
    Pointer buffer = writer.bufferOf(write ? write.getTensor() : cast<ReadOp>(*op).getTensor());
    if (std::optional<Expr> stride = writer.row ? address.strideOf(*writer.row) : std::nullopt)
      if (*stride != 0)
        writer.prefetchLanes(buffer, address + *stride);
    if (!write)
      return writer.load(buffer, address, guards);
    if (hook)
      hook(write, values.lookup(write.getValue()));
    else
      writer.store(values.lookup(write.getValue()), buffer, address, guards);
    return {};
  }

  template <typename Conversion>
  Value resized(Value value, unsigned bits) {
    Type type = ir.getIntegerType(bits);
    if (auto vector = dyn_cast<VectorType>(value.getType()))
      type = vector.clone(type);
    return type == value.getType() ? value : ir.createOrFold<Conversion>(type, value);
  }

  /// The graph's indices are i64, whatever the machine's.
  Value widened(const Expr &index) {
    return resized<arith::ExtSIOp>(writer.valueOf(writer.domain.simplify(index)), 64);
  }

  /// An index from data is out of range if it is large, and must stay so in 32 bits.
  Value narrowed(Value index) {
    if (writer.machine.indexBits == 64)
      return index;
    Type i64 = ir.getI64Type();
    index = writer.binary<arith::MaxSIOp>(index, writer.constant(i64, -kMostNarrowElements - 1));
    index = writer.binary<arith::MinSIOp>(index, writer.constant(i64, kMostNarrowElements));
    return resized<arith::TruncIOp>(index, 32);
  }

  /// Addresses and their guards fit the machine's indices. A value that the model sees may not.
  bool needsWideIndices(IndexedOp op) const {
    if (writer.machine.indexBits == 64 || isa<ReadOp, WriteOp>(op))
      return false;
    if (!op.getDynamic().empty() || isa<HoldsOp>(op))
      return !op.getDynamic().empty();
    Domain own = cast<ComputeOp>(op->getParentOp()).getDomain();
    const Expr &index = op.getIndices().front();
    return !own.provesNonNegative(index + kMostNarrowElements) ||
           !own.provesNonNegative(kMostNarrowElements - index);
  }

  Value emitWideIndex(IndexedOp op) {
    IndexEmitter wide(ir, IndexEmitter::Division::Signed);
    const Exprs &exprs = isa<HoldsOp>(op) ? op.getGuards() : op.getIndices();
    for (const Expr &expr : exprs)
      expr.walk([&](const Atom &atom) {
        if (atom.kind == AtomKind::Operand)
          wide.bind(Expr(atom), values.lookup(op.getDynamic()[atom.id]));
        else if (atom.isVariable())
          wide.bind(Expr(atom), widened(Expr(atom).substituteIndices(indices)));
      });
    return isa<HoldsOp>(op) ? wide.holds(exprs) : wide.valueOf(exprs.front());
  }

  Value emitArithmetic(Operation &op) {
    // x86 has no such instruction for i32, and multiplies wide lanes well.
    if (arith::MulIOp product = writer.machine.isa == Isa::X86 ? nullptr : matchFixedProduct(op)) {
      Values factors = llvm::map_to_vector(product.getOperands(), [&](Value factor) {
        return resized<arith::TruncIOp>(values.lookup(factor), 32);
      });
      writer.broadcastAlike(factors);
      return fixedProduct(writer, factors[0], factors[1]);
    }
    Values operands =
        llvm::map_to_vector(op.getOperands(), [&](Value value) { return values.lookup(value); });
    writer.broadcastAlike(operands);
    if (isa<arith::MaximumFOp, arith::MinimumFOp>(op)) {
      if (Value clamped = clampToConstant(op, operands))
        return clamped;
      if (writer.machine.indexBits < 64 && !op.getResult(0).getType().isF32())
        return extremeBySelects(operands[0], operands[1], isa<arith::MaximumFOp>(op));
    }
    // One instruction, in the rounding mode that kernels run in.
    if (auto rounding =
            isa<arith::FPToSIOp>(op) ? operands[0].getDefiningOp<math::RoundEvenOp>() : nullptr;
        rounding && writer.machine.isa == Isa::X86 && op.getOperand(0).getType().isF32() &&
        op.getResult(0).getType().isInteger(32) && widthOf(rounding) > 1)
      return LLVM::LrintOp::create(ir, VectorType::get(widthOf(rounding), ir.getI32Type()),
                                   rounding.getOperand());
    Operation *copy = ir.clone(op);
    copy->setOperands(operands);
    if (auto vector = operands.empty() ? nullptr : dyn_cast<VectorType>(operands.front().getType()))
      copy->getResult(0).setType(vector.clone(op.getResult(0).getType()));
    return copy->getResult(0);
  }

  /// One instruction, where the general form needs five for NaN and the sign of zero. A NaN still
  /// passes through.
  Value clampToConstant(Operation &op, Values operands) {
    APFloat bound(0.0);
    if (matchPattern(operands[0], m_ConstantFloat(&bound)))
      std::swap(operands[0], operands[1]);
    if (!matchPattern(operands[1], m_ConstantFloat(&bound)) || bound.isNaN())
      return {};
    auto order = isa<arith::MaximumFOp>(op) ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT;
    return arith::SelectOp::create(ir, arith::CmpFOp::create(ir, order, operands[1], operands[0]),
                                   operands[1], operands[0]);
  }

  /// LLVM's own expansion aborts on a processor that has floats of a width, but not integers.
  Value extremeBySelects(Value a, Value b, bool isLargest) {
    using enum arith::CmpFPredicate;
    auto choose = [&](arith::CmpFPredicate order, Value ifTrue, Value ifFalse) -> Value {
      return arith::SelectOp::create(ir, arith::CmpFOp::create(ir, order, a, b), ifTrue, ifFalse);
    };
    // Equal numbers differ at most in the sign of a zero.
    Type type = getElementTypeOrSelf(a), word = ir.getIntegerType(type.getIntOrFloatBitWidth());
    Value x = writer.reinterpreted(a, word), y = writer.reinterpreted(b, word);
    Value bits = isLargest ? writer.binary<arith::AndIOp>(x, y) : writer.binary<arith::OrIOp>(x, y);
    Value ordered =
        choose(OEQ, writer.reinterpreted(bits, type), choose(isLargest ? OGT : OLT, a, b));
    return choose(UNO, writer.binary<arith::AddFOp>(a, b), ordered);
  }

  KernelWriter &writer;
  ImplicitLocOpBuilder &ir;
  const Exprs &indices, &outerGuards;
  const Assumption &assumed;
  WriteHook hook;
  IRMapping values;
};

} // namespace

Values evaluate(KernelWriter &writer, Region &region, const Exprs &indices, ValueRange arguments,
                const Exprs &guards, const Assumption &assumed, WriteHook hook) {
  return Evaluator(writer, indices, guards, assumed, hook).run(region.front(), arguments);
}

} // namespace tensmith::cpu
