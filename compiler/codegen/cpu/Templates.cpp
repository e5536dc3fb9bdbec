#include "compiler/codegen/cpu/Templates.h"

#include "compiler/codegen/cpu/Nest.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

void emitRows(KernelWriter &writer, ArrayRef<ComputeOp> stages) {
  Expr rows = ComputeOp(stages.front()).getShape().front();
  double work = 0;
  for (ComputeOp stage : stages)
    work += workOf(stage) * double(typical(product(stage.getShape()))) / double(typical(rows));
  forEachBox(writer, {rows}, work, std::nullopt, [&](const Box &box) {
    forEachPoint(writer, box, std::nullopt, [&](const Exprs &point) {
      Exprs row = {writer.let(point.front(), rows)};
      writer.row = row.front().asVariable(AtomKind::Index);
      for (Operation *stage : stages)
        if (auto map = dyn_cast<MapOp>(stage))
          emitMap(writer, map, row.front());
        else
          emitReduction(writer, cast<ReduceOp>(stage), row.front());
    });
  });
}

/// Each lane would be a call, so vectors would only multiply the code.
Machine withoutVectorsForRoutines(Machine machine, func::FuncOp function) {
  function.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (machine.isa == Isa::Other && isa<FloatType>(type) &&
          type.getIntOrFloatBitWidth() > machine.floatBits)
        machine.vectorBytes = 4;
  });
  return machine;
}

} // namespace

Schedule emitKernel(const Kernel &kernel, const Machine &machine, ModuleOp module) {
  module.getContext()->loadDialect<LLVM::LLVMDialect, vector::VectorDialect>();
  auto ir =
      ImplicitLocOpBuilder::atBlockEnd(UnknownLoc::get(module.getContext()), module.getBody());
  Machine own = withoutVectorsForRoutines(machine, kernel.function);
  KernelWriter writer(ir, kernel, own);
  auto stages = llvm::to_vector(func::FuncOp(kernel.function).getOps<ComputeOp>());
  if (stages.size() > 1)
    emitRows(writer, stages);
  else
    llvm::TypeSwitch<Operation *>(stages.front())
        .Case([&](MapOp op) { emitMap(writer, op); })
        .Case([&](ReduceOp op) { emitReduction(writer, op); })
        .Case([&](ContractOp op) { emitContraction(writer, op); })
        .Case([&](AttentionOp op) { emitAttention(writer, op); })
        .Case([&](WinogradOp op) { emitWinograd(writer, op); })
        .Case([&](ScanOp op) { emitScan(writer, op); })
        .Case([&](SortOp op) { emitSort(writer, op); })
        .Case([&](ScatterOp op) { emitScatter(writer, op); });
  return writer.finish();
}

} // namespace tensmith::cpu
