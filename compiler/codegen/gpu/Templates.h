// The GPU kernel generator, which every GPU target shares.
#pragma once

#include "compiler/codegen/gpu/KernelWriter.h"

namespace tensmith::gpu {

/// Rewrites ops into the forms that the templates take, and splits work that is too serial.
void configure(mlir::func::FuncOp function, const Machine &machine, const Tuner &tuner);

/// Emits the body of a kernel where `ir` is.
Resources emitKernel(mlir::ImplicitLocOpBuilder &ir, const Kernel &kernel, const Machine &machine,
                     Primitives &primitives);

void emitMap(KernelWriter &writer, graph::MapOp op);
void emitScatter(KernelWriter &writer, graph::ScatterOp op);
/// One reduction; or several over the same rows, and perhaps a last map.
void emitReductions(KernelWriter &writer, llvm::ArrayRef<graph::ComputeOp> stages);
void emitContraction(KernelWriter &writer, graph::ContractOp op);
void emitAttention(KernelWriter &writer, graph::AttentionOp op);
void emitScan(KernelWriter &writer, graph::ScanOp op);
void emitSort(KernelWriter &writer, graph::SortOp op);

/// Whether more of what a reduction reads is contiguous along its last reduced index than along
/// its last result index. A team of threads then shares each result.
bool reducesInTeams(graph::ReduceOp op);

} // namespace tensmith::gpu
