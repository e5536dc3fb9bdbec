#include "compiler/target/cpu/Link.h"

#include "compiler/CompileError.h"
#include "compiler/codegen/math/EmulateFma.h"
#include "compiler/codegen/math/ExpandMath.h"
#include "compiler/target/cpu/Llvm.h"
#include "compiler/target/lower/Linker.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

std::unique_ptr<llvm::Module> translate(ModuleOp module, const Machine &machine,
                                        llvm::LLVMContext &context) {
  expandMath(module);
  if (!machine.hasFma)
    emulateFma(module);
  return translateToLlvm(module, context);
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

/// Empty on failure.
SmallString<0> objectOf(ModuleOp source, const Processor &processor) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module = translate(source, processor.machine, context);
  if (!module)
    return {};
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
  std::string features = hasNarrowLanes(source) ? "" : "-avx512bw";
  for (const std::string &extension : processor.extensions)
    features += ",+" + extension;
  auto machine = createTargetMachine(processor, features);
  return emitCode(*module, *machine, kKernelOptimizations);
}

} // namespace

std::string printLlvmIr(ModuleOp module, const Machine &machine) {
  prepareForLlvm(*module.getContext());
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated = translate(module, machine, context);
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
  std::vector<std::string> objects(modules.size());
  if (!modules.empty()) {
    MLIRContext &context = *modules.front().get().getContext();
    prepareForLlvm(context);
    lowerInParallel(context, modules.size(), progress, [&](size_t n) {
      SmallString<0> object = objectOf(modules[n].get(), processor);
      objects[n] = directory.write(std::to_string(n) + ".o", object);
      return !object.empty();
    });
  }
  // So that the linker takes no name for a flag.
  for (const std::string &path : userObjects)
    objects.push_back(path.starts_with('/') ? path : "./" + path);

  return linkShared(directory, objects);
}

} // namespace tensmith::cpu
