// The CPU's kernel templates. Each emits its op's final loop nest.
#pragma once

#include "compiler/codegen/cpu/KernelWriter.h"

namespace tensmith::cpu {

/// Adds the kernel's function to `module`, in the llvm, scf, vector, arith and math dialects.
Schedule emitKernel(const Kernel &kernel, const Machine &machine, mlir::ModuleOp module);

/// Given `row`, these emit the work for that value of index 0, and leave tasks to the caller.
void emitMap(KernelWriter &writer, graph::MapOp op, const std::optional<Expr> &row = {});
void emitReduction(KernelWriter &writer, graph::ReduceOp op, const std::optional<Expr> &row = {});

/// Takes what the target's `configure` leaves: one read on the left, contiguous and unguarded along
/// the last summed index, and packed panels on the right.
void emitContraction(KernelWriter &writer, graph::ContractOp op);
void emitAttention(KernelWriter &writer, graph::AttentionOp op);
void emitWinograd(KernelWriter &writer, graph::WinogradOp op);

void emitScan(KernelWriter &writer, graph::ScanOp op);
void emitSort(KernelWriter &writer, graph::SortOp op);
void emitScatter(KernelWriter &writer, graph::ScatterOp op);

} // namespace tensmith::cpu
