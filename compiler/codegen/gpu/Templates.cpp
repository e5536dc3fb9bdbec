#include "compiler/codegen/gpu/Templates.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {

Resources emitKernel(ImplicitLocOpBuilder &ir, const Kernel &kernel, const Machine &machine,
                     Primitives &primitives) {
  ir.getContext()->loadDialect<vector::VectorDialect>();
  KernelWriter writer(ir, kernel, machine, primitives);
  auto stages = llvm::to_vector(func::FuncOp(kernel.function).getOps<ComputeOp>());
  llvm::TypeSwitch<Operation *>(stages.front())
      .Case([&](MapOp op) { emitMap(writer, op); })
      .Case([&](ReduceOp) { emitReductions(writer, stages); })
      .Case([&](ContractOp op) { emitContraction(writer, op); })
      .Case([&](AttentionOp op) { emitAttention(writer, op); })
      .Case([&](ScanOp op) { emitScan(writer, op); })
      .Case([&](SortOp op) { emitSort(writer, op); })
      .Case([&](ScatterOp op) { emitScatter(writer, op); });
  return writer.resources;
}

} // namespace tensmith::gpu
