#include "compiler/native/Native.h"

#include "compiler/base/MappedFile.h"
#include "compiler/import/linalg/read/Parse.h"
#include "compiler/native/Lower.h"
#include "compiler/target/cpu/Llvm.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"

namespace tensmith::native {
namespace {

cpu::Processor processorOf(std::string_view target) {
  std::string lowered = llvm::StringRef(target).trim().lower();
  auto [kind, level] = llvm::StringRef(lowered).split(':');
  std::vector<cpu::Processor> processors;
  if (kind == "cpu")
    processors = cpu::findProcessors(level);
  if (processors.size() != 1)
    throw CompileError(fmt::format(
        "functions on memrefs are compiled for one processor, such as cpu:x86-64-v3; got {:?}",
        target));
  return processors.front();
}

/// Slot `n` points to argument `n`, and one more slot to room for the result.
void addPackedEntry(llvm::Function &callee) {
  llvm::IRBuilder<> ir(callee.getContext());
  auto *entry = llvm::Function::Create(
      llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy()}, false),
      llvm::Function::ExternalLinkage, "_mlir_" + callee.getName(), callee.getParent());
  ir.SetInsertPoint(llvm::BasicBlock::Create(callee.getContext(), "", entry));
  auto slot = [&](size_t n) {
    return ir.CreateLoad(ir.getPtrTy(), ir.CreateConstGEP1_64(ir.getPtrTy(), entry->getArg(0), n));
  };
  std::vector<llvm::Value *> arguments;
  for (llvm::Argument &argument : callee.args())
    arguments.push_back(ir.CreateLoad(argument.getType(), slot(arguments.size())));
  llvm::CallInst *call = ir.CreateCall(&callee, arguments);
  call->setIsNoInline();
  if (!call->getType()->isVoidTy())
    ir.CreateStore(call, slot(arguments.size()));
  ir.CreateRetVoid();
}

/// C counts on a bool's other bits being zero.
void extendBools(llvm::Function &function) {
  if (function.getReturnType()->isIntegerTy(1))
    function.addRetAttr(llvm::Attribute::ZExt);
  for (llvm::Argument &argument : function.args())
    if (argument.getType()->isIntegerTy(1) && function.isDeclaration())
      argument.addAttr(llvm::Attribute::ZExt);
}

} // namespace

Object compileObject(const std::string &path, std::string_view source, std::string_view target,
                     bool addsPackedEntries) {
  cpu::Processor processor = processorOf(target);
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> module;
  std::vector<std::string> hidden;
  Object object;
  if (constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
      source.starts_with(kByteOrderMark))
    source.remove_prefix(kByteOrderMark.size());
  program::parseUpstream(context, path, source, source, [&](mlir::ModuleOp parsed) {
    if (failed(prepareFunctions(parsed)))
      return mlir::failure();
    object.functions = interfaceOf(parsed);
    for (auto function : parsed.getOps<mlir::func::FuncOp>())
      if (!function.isPublic())
        hidden.push_back(function.getName().str());
    if (succeeded(lowerToLlvmDialect(parsed)))
      module = mlir::translateModuleToLLVMIR(parsed, llvmContext);
    return mlir::success(module != nullptr);
  });
  if (llvm::all_of(object.functions, std::mem_fn(&Function::isDeclaration)))
    throw CompileError(path + ": the program has no public function");

  for (llvm::Function &function : llvm::make_early_inc_range(*module)) {
    if (!function.isIntrinsic())
      extendBools(function);
    if (function.isDeclaration())
      continue;
    function.addFnAttr("tune-cpu", processor.tuning);
    if (llvm::is_contained(hidden, function.getName()))
      function.setLinkage(llvm::Function::InternalLinkage);
  }
  for (const Function &function : object.functions)
    if (addsPackedEntries && !function.isDeclaration)
      for (const char *prefix : {"", "_mlir_ciface_"})
        addPackedEntry(*module->getFunction(prefix + function.name));
  object.bytes = emitCode(*module, *cpu::createTargetMachine(processor), "default<O3>").str();
  return object;
}

void emitFile(const std::string &path, const CompileOptions &options, const ByteSink &sink) {
  if (options.targets.size() != 1 || !options.inputShapes.empty() || options.exportParameters ||
      !options.importParameters.empty() || !options.kernelFiles.empty() ||
      !options.dumpDirectories.empty() || options.precision != ElementType::F32)
    throw CompileError("an object or a header takes one --target, and no other flag for compiling");
  Object object = compileObject(path, mapFile(path).bytes, options.targets.front(), false);
  if (options.emit == CompileOptions::Emit::Header)
    object.bytes = writeHeader(path, object.functions);
  sink(std::as_bytes(std::span(object.bytes)));
}

} // namespace tensmith::native
