// Emits a region's scalar ops in a kernel, widened to vectors where their operands are.
#include "compiler/codegen/cpu/KernelWriter.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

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
    for (auto [id, operand] : llvm::enumerate(op.getDynamic()))
      writer.bind(Expr::operand(id), values.lookup(operand));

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
      return writer.valueOf(writer.domain.simplify(address));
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

  Value emitArithmetic(Operation &op) {
    Values operands =
        llvm::map_to_vector(op.getOperands(), [&](Value value) { return values.lookup(value); });
    writer.broadcastAlike(operands);
    if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
      if (Value clamped = clampToConstant(op, operands))
        return clamped;
    // One instruction, in the rounding mode that kernels run in.
    if (auto rounding =
            isa<arith::FPToSIOp>(op) ? operands[0].getDefiningOp<math::RoundEvenOp>() : nullptr;
        rounding && writer.machine.hasPairDot && op.getOperand(0).getType().isF32() &&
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
