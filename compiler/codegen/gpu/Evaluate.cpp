// Emits a region's scalar ops for several points side by side.
#include "compiler/codegen/gpu/KernelWriter.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {
namespace {

/// The i32 that an i64 evidently equals, if any. The graph's indices are i64, which GPUs are slow
/// at or lack, so a model of narrower types must not come to need it.
Value narrowOf(ImplicitLocOpBuilder &ir, Value wide, int depth = 6) {
  Operation *op = wide.getDefiningOp();
  if (!op || depth == 0)
    return {};
  if (std::optional<int64_t> number = getConstantIntValue(wide))
    return llvm::isInt<32>(*number) ? arith::ConstantIntOp::create(ir, *number, 32) : Value();
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op)) {
    Value source = op->getOperand(0);
    if (source.getType().isInteger(32))
      return isa<arith::ExtSIOp>(op) ? source : Value();
    return ir.create(ir.getLoc(), op->getName().getIdentifier(), source, ir.getI32Type())
        ->getResult(0);
  }
  if (!isa<arith::MinSIOp, arith::MaxSIOp, arith::SelectOp>(op))
    return {};
  Values operands = op->getOperands();
  for (Value &operand : MutableArrayRef(operands).take_back(2)) {
    // A bound that no i32 reaches does nothing.
    int64_t bound = getConstantIntValue(operand).value_or(0);
    if (isa<arith::MinSIOp>(op) ? bound > INT32_MAX : isa<arith::MaxSIOp>(op) && bound < INT32_MIN)
      operand = arith::ConstantIntOp::create(ir, bound > 0 ? INT32_MAX : INT32_MIN, 32);
    else
      operand = narrowOf(ir, operand, depth - 1);
    if (!operand)
      return {};
  }
  return ir.create(ir.getLoc(), op->getName().getIdentifier(), operands, ir.getI32Type())
      ->getResult(0);
}

/// Whether an expression is a sum or a difference of two variables at most, or a part of one. It
/// then stays within 32 bits, as long as the tensors do.
bool isSmall(const Expr &expr) {
  if (expr.terms().size() > 2 || std::abs(expr.constantTerm()) >= kMostElements)
    return false;
  return llvm::all_of(expr.terms(), [](const Term &term) {
    const Atom &atom = term.factors.front();
    return term.factors.size() == 1 && std::abs(term.coefficient) == 1 && isSmall(atom.lhs) &&
           isSmall(atom.rhs);
  });
}

class Evaluator {
public:
  Evaluator(KernelWriter &writer, ArrayRef<Point> points, const Evaluation &how)
      : writer(writer), ir(writer.ir), points(points), how(how) {}

  std::vector<Values> run(Block &block) {
    for (auto [n, argument] : llvm::enumerate(block.getArguments()))
      for (const Point &point : points)
        values[argument].push_back(point.arguments[n]);
    Location outer = ir.getLoc();
    for (Operation &op : block.without_terminator()) {
      ir.setLoc(op.getLoc());
      auto indexed = dyn_cast<IndexedOp>(op);
      Values results = !indexed                   ? emitArithmetic(op)
                       : isa<ReadOp, WriteOp>(op) ? emitAccess(indexed)
                                                  : emitIndex(indexed);
      if (!results.empty() && llvm::is_contained(how.assumed, op.getResult(0)))
        results.assign(points.size(), writer.holds({}));
      if (!results.empty())
        values[op.getResult(0)] = results;
    }
    ir.setLoc(outer);
    std::vector<Values> results(points.size());
    for (Value wanted : how.wanted.empty() ? ValueRange(yieldedBy(block)) : how.wanted)
      for (auto [own, value] : llvm::zip(results, values[wanted]))
        own.push_back(value);
    return results;
  }

private:
  Values operandsAt(ValueRange operands, size_t point) {
    return llvm::map_to_vector(operands, [&](Value operand) { return values[operand][point]; });
  }

  /// An index from data is out of range if it is large, and must stay so in 32 bits.
  Expr variableFor(Value wide) {
    auto [entry, isNew] = variables.try_emplace(wide);
    if (!isNew)
      return entry->second;
    Value narrow = narrowOf(ir, wide), value = narrow ? narrow : wide;
    value = writer.binary<arith::MaxSIOp>(value, writer.constant(value.getType(), -kMostElements));
    value = writer.binary<arith::MinSIOp>(value, writer.constant(value.getType(), kMostElements));
    return entry->second = writer.operandFor(
               narrow ? value : arith::TruncIOp::create(ir, ir.getI32Type(), value));
  }

  Exprs translate(IndexedOp op, const Exprs &exprs, size_t point) {
    Exprs translated;
    for (const Expr &expr : exprs)
      translated.push_back(expr.substitute([&](const Atom &atom) -> std::optional<Expr> {
        if (atom.kind == AtomKind::Operand)
          return variableFor(values[op.getDynamic()[atom.id]][point]);
        return atom.kind == AtomKind::Index ? std::optional(points[point].indices[atom.id])
                                            : std::nullopt;
      }));
    return translated;
  }

  Values emitAccess(IndexedOp op) {
    std::vector<Access> accesses;
    for (auto [n, point] : llvm::enumerate(points)) {
      accesses.push_back(
          {translate(op, op.getIndices(), n).front(), translate(op, op.getGuards(), n)});
      llvm::append_range(accesses.back().guards, point.guards);
    }
    if (auto write = dyn_cast<WriteOp>(*op)) {
      const Values &written = values[write.getValue()];
      if (!how.onWrite)
        writer.store(writer.bufferOf(write.getTensor()), accesses, written);
      else
        for (auto [access, value] : llvm::zip(accesses, written))
          how.onWrite(write, access, value);
      return {};
    }
    Value tensor = cast<ReadOp>(*op).getTensor(), known = writer.forwarded.lookup(tensor);
    if (!known)
      return writer.load(writer.bufferOf(tensor), accesses);
    Values results;
    for (size_t n = 0; n < points.size(); ++n)
      results.push_back(writer.selectEach(translate(op, op.getGuards(), n), known,
                                          writer.constant(known.getType(), 0))[0]);
    return results;
  }

  bool fitsWord(IndexedOp op, const Expr &expr) const {
    Domain own = cast<ComputeOp>(op->getParentOp()).getDomain();
    // A read's guards compare its indices with their tensor's sizes.
    auto guardsRead = [&](ReadOp read) { return llvm::is_contained(read.getGuards(), expr); };
    return isSmall(expr) || llvm::any_of(op->getBlock()->getOps<ReadOp>(), guardsRead) ||
           (own.provesNonNegative(expr + kMostElements) &&
            own.provesNonNegative(kMostElements - expr));
  }

  Values emitIndex(IndexedOp op) {
    bool isTest = isa<HoldsOp>(op);
    const Exprs &exprs = isTest ? op.getGuards() : op.getIndices();
    bool fits = llvm::all_of(exprs, [&](const Expr &expr) {
      // A clamped index from data does as well for a test, but not for its value.
      return fitsWord(op, expr) && (isTest || !expr.uses(AtomKind::Operand));
    });
    Values results;
    for (size_t n = 0; n < points.size(); ++n) {
      if (!fits)
        results.push_back(emitWideIndex(op, exprs, n));
      else if (isTest)
        results.push_back(writer.holds(writer.domain.simplifyGuards(translate(op, exprs, n))));
      else
        results.push_back(widen(translate(op, exprs, n).front()));
    }
    return results;
  }

  Value widen(const Expr &index) {
    return ir.createOrFold<arith::ExtSIOp>(ir.getI64Type(),
                                           writer.valueOf(writer.domain.simplify(index)));
  }

  Value emitWideIndex(IndexedOp op, const Exprs &exprs, size_t point) {
    IndexEmitter wide(ir, IndexEmitter::Division::Signed);
    for (const Expr &expr : exprs)
      expr.walk([&](const Atom &atom) {
        if (atom.kind == AtomKind::Operand)
          wide.bind(Expr(atom), values[op.getDynamic()[atom.id]][point]);
        else if (atom.isVariable())
          wide.bind(Expr(atom), widen(Expr(atom).substituteIndices(points[point].indices)));
      });
    return isa<HoldsOp>(op) ? wide.holds(exprs) : wide.valueOf(exprs.front());
  }

  Values emitArithmetic(Operation &op) {
    Values results;
    std::map<std::vector<const void *>, Value> done;
    for (size_t n = 0; n < points.size(); ++n) {
      Values operands = operandsAt(op.getOperands(), n);
      std::vector<const void *> key;
      for (Value operand : operands)
        key.push_back(operand.getAsOpaquePointer());
      Value &result = done[key];
      results.push_back(result = result ? result : copy(op, operands));
    }
    return results;
  }

  Value copy(Operation &op, Values operands) {
    if (isa<arith::CmpIOp, arith::TruncIOp, arith::SIToFPOp>(op) &&
        operands[0].getType().isInteger(64)) {
      // Signed and unsigned order both survive extension by the sign.
      Values narrow = llvm::map_to_vector(operands, [&](Value wide) { return narrowOf(ir, wide); });
      if (llvm::all_of(narrow, [](Value value) { return bool(value); }))
        operands = narrow;
      if (isa<arith::TruncIOp>(op) && operands[0].getType() == op.getResult(0).getType())
        return operands[0];
    }
    Operation *clone = ir.clone(op);
    clone->setOperands(operands);
    return clone->getResult(0);
  }

  KernelWriter &writer;
  ImplicitLocOpBuilder &ir;
  ArrayRef<Point> points;
  const Evaluation &how;
  /// Each of the region's values, at each point.
  DenseMap<Value, Values> values;
  DenseMap<Value, Expr> variables;
};

} // namespace

std::vector<Values> evaluate(KernelWriter &writer, Region &region, ArrayRef<Point> points,
                             const Evaluation &how) {
  return Evaluator(writer, points, how).run(region.front());
}

} // namespace tensmith::gpu
