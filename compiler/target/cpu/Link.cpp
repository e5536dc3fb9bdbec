#include "compiler/target/cpu/Link.h"

#include "compiler/CompileError.h"
#include "compiler/codegen/math/EmulateFma.h"
#include "compiler/codegen/math/ExpandMath.h"
#include "compiler/target/cpu/Llvm.h"

#include "lld/Common/Driver.h"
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
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;

namespace tensmith::cpu {
namespace {

/// The templates have already vectorized and unrolled, so LLVM only tidies their arithmetic.
constexpr StringLiteral kOptimizations =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse,simplifycfg)";

LogicalResult lowerToLlvmDialect(ModuleOp module, const Machine &machine) {
  expandMath(module);
  if (!machine.hasFma)
    emulateFma(module);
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

/// AVX-512's byte instructions bring masks of 64 lanes. LLVM builds those for vectors that span
/// several registers, only to take them apart again, so a kernel has them only if it needs them.
bool hasNarrowLanes(ModuleOp module) {
  auto isNarrow = [](Type type) {
    auto vector = dyn_cast<VectorType>(type);
    return vector && vector.getElementType().isIntOrFloat() &&
           llvm::is_contained({8u, 16u}, vector.getElementTypeBitWidth());
  };
  return module
      .walk([&](Operation *op) {
        return llvm::any_of(op->getResultTypes(), isNarrow) ? WalkResult::interrupt()
                                                            : WalkResult::advance();
      })
      .wasInterrupted();
}

LogicalResult writeObject(ModuleOp source, const Processor &processor, const std::string &path) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  if (failed(lowerToLlvmDialect(source, processor.machine)))
    return failure();
  std::unique_ptr<llvm::Module> module = translateModuleToLLVMIR(source, context, "kernel");
  if (!module)
    return failure();
  std::string vectorBits = std::to_string(8 * processor.machine.vectorBytes);
  for (llvm::Function &function : *module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("no-builtins");
    function.addFnAttr("tune-cpu", processor.tuning);
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
  }
  auto machine = createTargetMachine(processor, hasNarrowLanes(source) ? "" : "-avx512bw");
  std::error_code status;
  llvm::raw_fd_ostream file(path, status);
  if (status)
    return failure();
  file << emitObject(*module, *machine, kOptimizations);
  file.flush();
  bool isWritten = !file.has_error();
  file.clear_error();
  return success(isWritten);
}

class TemporaryDirectory {
public:
  TemporaryDirectory() {
    if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tensmith", path))
      throw CompileError("cannot create a temporary directory for the linker: " + error.message());
  }
  TemporaryDirectory(const TemporaryDirectory &) = delete;
  ~TemporaryDirectory() { std::ignore = llvm::sys::fs::remove_directories(path); }

  std::string file(const std::string &name) const { return (path + "/" + name).str(); }

private:
  SmallString<128> path;
};

void prepare(MLIRContext &context) {
  // Nothing may be loaded once the threads have started.
  context.loadDialect<cf::ControlFlowDialect, ub::UBDialect>();
  registerBuiltinDialectTranslation(context);
  registerLLVMDialectTranslation(context);
  OwningOpRef<ModuleOp> empty = ModuleOp::create(UnknownLoc::get(&context));
  (void)lowerToLlvmDialect(*empty, {});
}

/// Returns the objects' paths.
std::vector<std::string> writeObjects(ArrayRef<OwningOpRef<ModuleOp>> modules,
                                      const Processor &processor,
                                      const TemporaryDirectory &directory,
                                      const Backend::Progress &progress) {
  if (modules.empty())
    return {};
  prepare(*modules.front().get().getContext());
  std::vector<std::string> objects;
  for (size_t n = 0; n < modules.size(); ++n)
    objects.push_back(directory.file(std::to_string(n) + ".o"));

  std::mutex mutex;
  size_t done = 0;
  bool anyFailed = false;
  std::string cause = "cannot write to " + directory.file("");
  ScopedDiagnosticHandler keepCause(
      modules.front().get().getContext(),
      [&](Diagnostic &diagnostic) { cause = "internal error: " + diagnostic.str(); });
  llvm::parallelFor(0, modules.size(), [&](size_t n) {
    LogicalResult result = writeObject(modules[n].get(), processor, objects[n]);
    std::scoped_lock lock(mutex);
    anyFailed |= failed(result);
    if (progress)
      progress(++done, modules.size());
  });
  if (anyFailed)
    throw CompileError("cannot generate a kernel's code: " + cause);
  return objects;
}

} // namespace

std::string printLlvmIr(ModuleOp module, const Machine &machine) {
  prepare(*module.getContext());
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated;
  if (succeeded(lowerToLlvmDialect(module, machine)))
    translated = translateModuleToLLVMIR(module, context, "kernel");
  if (!translated)
    throw CompileError("internal error: cannot translate a kernel to LLVM IR");
  std::string text;
  llvm::raw_string_ostream(text) << *translated;
  return text;
}

std::vector<std::byte> compileAndLink(ArrayRef<OwningOpRef<ModuleOp>> modules,
                                      ArrayRef<std::string> userObjects, const Processor &processor,
                                      const Backend::Progress &progress) {
  if (modules.empty() && userObjects.empty())
    return {};
  TemporaryDirectory directory;
  std::vector<std::string> objects = writeObjects(modules, processor, directory, progress);
  // So that the linker takes no name for a flag.
  for (const std::string &path : userObjects)
    objects.push_back(path.starts_with('/') ? path : "./" + path);

  std::string output = directory.file("kernels.so"), messages;
  std::vector<const char *> arguments = {"ld.lld",         "-shared",    "-nostdlib",
                                         "--no-undefined", "-Bsymbolic", "--strip-all",
                                         "--threads=1",    "-o",         output.c_str()};
  for (const std::string &object : objects)
    arguments.push_back(object.c_str());
  llvm::raw_string_ostream errors(messages);
  // The linker keeps its state in globals.
  static std::mutex linker;
  std::scoped_lock lock(linker);
  lld::Result linked = lld::lldMain(arguments, errors, errors, {{lld::Gnu, &lld::elf::link}});
  auto file = llvm::MemoryBuffer::getFile(output);
  if (linked.retCode != 0 || !file)
    throw CompileError("cannot link the kernels: " + StringRef(messages).split('\n').first.str());
  auto bytes = std::as_bytes(std::span((*file)->getBuffer()));
  return {bytes.begin(), bytes.end()};
}

} // namespace tensmith::cpu
