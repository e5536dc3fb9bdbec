#include "compiler/target/cpu/Link.h"

#include "compiler/base/CompileError.h"
#include "compiler/codegen/math/EmulateFma.h"
#include "compiler/codegen/math/ExpandMath.h"
#include "compiler/target/cpu/Llvm.h"
#include "compiler/target/lower/Linker.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

std::unique_ptr<llvm::Module> translate(ModuleOp module, const Machine &machine,
                                        llvm::LLVMContext &context) {
  expandMath(module);
  module.walk([&](math::FmaOp op) {
    if (!machine.fuses(getElementTypeOrSelf(op).getIntOrFloatBitWidth()))
      emulateFma(op);
  });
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

void fence(llvm::Use &operand) {
  operand = llvm::IRBuilder<>(cast<llvm::Instruction>(operand.getUser()))
                .CreateArithmeticFence(operand, operand->getType());
}

/// LLVM takes the sign of a widened f16 from the f16, which it cannot do in a 32-bit Arm's
/// registers.
void fenceSigns(llvm::Module &module) {
  for (llvm::Function &function : module)
    if (function.getIntrinsicID() == llvm::Intrinsic::copysign)
      for (llvm::User *call : function.users())
        fence(call->getOperandUse(1));
}

/// LLVM miscompiles two things for Helium if it sees a vector of equal floats. It turns `c > x`
/// into `x < c`, which there holds for NaN too; and it merges a product with a power of two into a
/// conversion, at times with another power.
void fenceHeliumFloats(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function)) {
      auto *call = dyn_cast<llvm::IntrinsicInst>(&instruction);
      bool compares = call ? call->getIntrinsicID() == llvm::Intrinsic::maximum ||
                                 call->getIntrinsicID() == llvm::Intrinsic::minimum
                           : isa<llvm::FCmpInst>(instruction);
      bool scales = instruction.getOpcode() == llvm::Instruction::FMul;
      for (unsigned n = 0; n < 2 && (compares || scales); ++n)
        if (llvm::Use &operand = instruction.getOperandUse(n);
            operand->getType()->isVectorTy() && (compares || isa<llvm::Constant>(operand)))
          fence(operand);
    }
}

/// Empty on failure.
Object objectOf(ModuleOp source, const Processor &processor, Loader loader) {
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
    if (loader == Loader::System)
      function.setUWTableKind(llvm::UWTableKind::Async);
    function.addFnAttr("no-builtins");
    if (!processor.tuning.empty())
      function.addFnAttr("tune-cpu", processor.tuning);
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
  }
  bool dropsByteMasks =
      llvm::is_contained(processor.features, "avx512bw") && !hasNarrowLanes(source);
  auto machine = createTargetMachine(processor, dropsByteMasks ? "-avx512bw" : "",
                                     addressingFor(processor, loader));
  if (!machine->getTargetTriple().isARM() && !machine->getTargetTriple().isThumb())
    return emitCode(*module, *machine, kKernelOptimizations);
  module->setDataLayout(machine->createDataLayout());
  optimize(*module, *machine, kKernelOptimizations);
  fenceSigns(*module);
  if (processor.machine.isa == Isa::Helium)
    fenceHeliumFloats(*module);
  return emitCode(*module, *machine, "no-op-module");
}

/// The objects need only each other.
std::vector<Object> compileKernels(ArrayRef<OwningOpRef<ModuleOp>> modules,
                                   const Processor &processor, Loader loader,
                                   const Backend::Progress &progress) {
  if (modules.empty())
    return {};
  MLIRContext &context = *modules.front().get().getContext();
  prepareForLlvm(context);
  std::vector<Object> objects(modules.size());
  lowerInParallel(context, modules.size(), progress, [&](size_t n) {
    objects[n] = objectOf(modules[n].get(), processor, loader);
    return !objects[n].empty();
  });
  Addressing addressing = addressingFor(processor, loader);
  if (Object routines = compileRoutines(objects, *createTargetMachine(processor, {}, addressing));
      !routines.empty())
    objects.push_back(std::move(routines));
  return objects;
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

Addressing addressingFor(const Processor &processor, Loader loader) {
  bool hasOs = !llvm::Triple(processor.llvm.triple).isOSUnknown();
  return loader == Loader::Static && !hasOs ? Addressing::Absolute : Addressing::Relative;
}

std::vector<std::byte> compileAndLink(ArrayRef<OwningOpRef<ModuleOp>> modules,
                                      ArrayRef<std::string> userObjects, const Processor &processor,
                                      Loader loader, const Backend::Progress &progress) {
  if (modules.empty() && userObjects.empty())
    return {};
  TemporaryDirectory directory;
  std::vector<std::string> objects;
  for (const Object &object : compileKernels(modules, processor, loader, progress))
    objects.push_back(directory.write(std::to_string(objects.size()) + ".o", object));
  // So that the linker takes no name for a flag.
  for (const std::string &path : userObjects)
    objects.push_back(path.starts_with('/') ? path : "./" + path);

  if (loader == Loader::Static)
    return linkRelocatable(directory, objects);
  if (loader == Loader::System)
    return linkShared(directory, objects, {"--build-id", "--eh-frame-hdr"});
  // The linker would allow for pages of 64 KB, and a microcontroller pays for the gaps.
  if (processor.machine.isMicrocontroller)
    return linkShared(directory, objects, {"--strip-all", "-zmax-page-size=4096"});
  return linkShared(directory, objects);
}

} // namespace tensmith::cpu
