#include "compiler/codegen/math/TestKernel.h"

#include "compiler/codegen/math/ExpandMath.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <fmt/format.h>

#include <stdexcept>

using namespace mlir;

namespace tensmith {
namespace {

constexpr const char *kSource = R"(
  !T = {}
  !R = {}
  !B = {}
  llvm.func @{}(%xs: !llvm.ptr, %ys: !llvm.ptr, %rs: !llvm.ptr) {{
    %x = llvm.load %xs {{alignment = 1}} : !llvm.ptr -> !T
    %y = llvm.load %ys {{alignment = 1}} : !llvm.ptr -> !T
    {}
    llvm.store %r, %rs {{alignment = 1}} : !R, !llvm.ptr
    llvm.return
  }})";

std::unique_ptr<llvm::Module> expandAndLower(const std::string &source, llvm::LLVMContext &target) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
                      vector::VectorDialect, LLVM::LLVMDialect>();
  registerBuiltinDialectTranslation(context);
  registerLLVMDialectTranslation(context);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
  if (!module)
    throw std::runtime_error("cannot parse " + source);
  expandMath(*module);

  PassManager passes(&context);
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertVectorToLLVMPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  if (failed(verify(*module)) || failed(passes.run(*module)))
    throw std::runtime_error("invalid expansion of " + source);
  std::unique_ptr<llvm::Module> result = translateModuleToLLVMIR(*module, target);
  if (!result)
    throw std::runtime_error("cannot translate " + source);
  return result;
}

/// The optimizer takes part because it can merge casts back into ones that need a library.
void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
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
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
}

void requireSelfContained(llvm::MemoryBufferRef object, const std::string &source) {
  auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile(object));
  for (llvm::object::SymbolRef symbol : file->symbols())
    if (llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined)
      throw std::runtime_error(llvm::cantFail(symbol.getName()).str() + " is called by " + source);
}

/// Compiles for the least capable processor of this machine's kind that kernels support.
struct Jit {
  Jit() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::orc::JITTargetMachineBuilder target{llvm::Triple(LLVM_HOST_TRIPLE)};
    target.setCPU(target.getTargetTriple().isX86() ? "x86-64-v3" : "generic");
    target.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    machine = llvm::cantFail(target.createTargetMachine());
    linker = llvm::cantFail(llvm::orc::LLJITBuilder().create());
  }

  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::orc::LLJIT> linker;
  int kernelCount = 0;
};

} // namespace

TestKernel::TestKernel(const std::string &body, const std::string &input, const std::string &output,
                       unsigned lanes)
    : lanes(lanes) {
  static Jit jit;
  auto shaped = [&](const std::string &element) {
    return lanes == 1 ? element : fmt::format("vector<{}x{}>", lanes, element);
  };
  std::string name = fmt::format("kernel{}", jit.kernelCount++);
  std::string source =
      fmt::format(kSource, shaped(input), shaped(output), shaped("i1"), name, body);

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = expandAndLower(source, context);
  module->setTargetTriple(jit.machine->getTargetTriple());
  module->setDataLayout(jit.machine->createDataLayout());
  optimize(*module, *jit.machine);
  auto object = llvm::cantFail(llvm::orc::SimpleCompiler(*jit.machine)(*module));
  requireSelfContained(*object, source);
  llvm::cantFail(jit.linker->addObjectFile(std::move(object)));
  function = llvm::cantFail(jit.linker->lookup(name)).toPtr<decltype(function)>();
}

} // namespace tensmith
