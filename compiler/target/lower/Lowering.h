// From a kernel's `arith`, `scf` and `vector` ops to machine code, for every target that LLVM has.
#pragma once

#include "compiler/backend/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tensmith {

/// The templates have already vectorized and unrolled, so LLVM only tidies their arithmetic.
inline constexpr llvm::StringLiteral kKernelOptimizations =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse,simplifycfg)";

/// Loads all that `translateToLlvm` needs, which cannot be done once threads have started.
void prepareForLlvm(mlir::MLIRContext &context);
/// After `expandMath`. Null on failure.
std::unique_ptr<llvm::Module> translateToLlvm(mlir::ModuleOp module, llvm::LLVMContext &context);

/// `pipeline` is in the syntax of `opt -passes`.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, llvm::StringRef pipeline);

/// Sets the module's triple and layout, optimizes it, and generates its code.
llvm::SmallString<0> emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                              llvm::StringRef pipeline,
                              llvm::CodeGenFileType kind = llvm::CodeGenFileType::ObjectFile);

/// Runs `lower` for each of `count` kernels, on all cores. It may throw CompileError, or give false
/// after one of MLIR's diagnostics. The first kernel's failure is thrown.
void lowerInParallel(mlir::MLIRContext &context, size_t count, const Backend::Progress &progress,
                     llvm::function_ref<bool(size_t)> lower);

} // namespace tensmith
