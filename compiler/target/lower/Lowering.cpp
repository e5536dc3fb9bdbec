#include "compiler/target/lower/Lowering.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Parallel.h"

#include <mutex>

using namespace mlir;

namespace tensmith {
namespace {

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertVectorToLLVMPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  return success(succeeded(verify(module)) && succeeded(passes.run(module)));
}

} // namespace

void prepareForLlvm(MLIRContext &context) {
  context.loadDialect<cf::ControlFlowDialect, ub::UBDialect>();
  registerBuiltinDialectTranslation(context);
  registerLLVMDialectTranslation(context);
  OwningOpRef<ModuleOp> empty = ModuleOp::create(UnknownLoc::get(&context));
  (void)lowerToLlvmDialect(*empty);
}

std::unique_ptr<llvm::Module> translateToLlvm(ModuleOp module, llvm::LLVMContext &context) {
  return succeeded(lowerToLlvmDialect(module)) ? translateModuleToLLVMIR(module, context, "kernel")
                                               : nullptr;
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine, llvm::StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

llvm::SmallString<0> emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                              llvm::StringRef pipeline, llvm::CodeGenFileType kind) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  optimize(module, machine, pipeline);
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, kind);
  passes.run(module);
  return object;
}

void lowerInParallel(MLIRContext &context, size_t count, const Backend::Progress &progress,
                     function_ref<bool(size_t)> lower) {
  std::string fault;
  ScopedDiagnosticHandler keepFault(&context,
                                    [&](Diagnostic &diagnostic) { fault = diagnostic.str(); });
  std::vector<std::optional<std::string>> errors(count);
  std::mutex mutex;
  size_t done = 0;
  llvm::parallelFor(0, count, [&](size_t n) {
    try {
      if (!lower(n))
        errors[n].emplace();
    } catch (const CompileError &error) {
      errors[n] = error.what();
    }
    if (std::scoped_lock lock(mutex); progress)
      progress(++done, count);
  });
  for (const std::optional<std::string> &error : errors)
    if (error)
      throw CompileError(error->empty() ? "internal error: cannot lower a kernel: " + fault
                                        : *error);
}

} // namespace tensmith
