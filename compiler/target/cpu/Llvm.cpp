#include "compiler/target/cpu/Llvm.h"

#include "compiler/base/CompileError.h"
#include "compiler/base/Spelling.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace tensmith::cpu {
namespace {

/// LLVM's back ends for little-endian processors that have 32 bits or more.
void registerTargets() {
#define TENSMITH_REGISTER(name)                                                                    \
  LLVMInitialize##name##TargetInfo();                                                              \
  LLVMInitialize##name##Target();                                                                  \
  LLVMInitialize##name##TargetMC();                                                                \
  LLVMInitialize##name##AsmPrinter();                                                              \
  LLVMInitialize##name##AsmParser()
  TENSMITH_REGISTER(AArch64);
  TENSMITH_REGISTER(ARM);
  TENSMITH_REGISTER(LoongArch);
  TENSMITH_REGISTER(Mips);
  TENSMITH_REGISTER(PowerPC);
  TENSMITH_REGISTER(RISCV);
  TENSMITH_REGISTER(X86);
#undef TENSMITH_REGISTER
}

const llvm::Target &targetOf(const llvm::Triple &triple) {
  static std::once_flag once;
  std::call_once(once, registerTargets);
  if (!triple.isLittleEndian())
    throw CompileError(triple.str() + " is big-endian, and modules are little-endian");
  std::string ignored;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, ignored);
  if (!target || triple.isGPU())
    throw CompileError(triple.str() + " is not supported; the architectures are x86, Arm, RISC-V, "
                                      "LoongArch, MIPS and PowerPC");
  return *target;
}

template <typename Entry>
void requireKnown(const char *kind, llvm::StringRef name, llvm::ArrayRef<Entry> table,
                  const llvm::Triple &triple) {
  auto names =
      llvm::map_to_vector(table, [](const Entry &entry) { return std::string(entry.Key); });
  if (!llvm::is_contained(names, name))
    throw CompileError(fmt::format("{} has no {} {:?}{}", triple.getArchName().str(), kind,
                                   name.str(), suggestion(name, names)));
}

} // namespace

std::unique_ptr<llvm::MCSubtargetInfo> createSubtarget(const Specification &given) {
  llvm::Triple triple(given.triple);
  const llvm::Target &target = targetOf(triple);
  std::unique_ptr<llvm::MCSubtargetInfo> plain(target.createMCSubtargetInfo(triple, "", ""));
  if (!given.cpu.empty() && !plain->isCPUStringValid(given.cpu)) {
    auto isGiven = [&](const llvm::SubtargetFeatureKV &feature) {
      return given.cpu == feature.Key;
    };
    if (llvm::any_of(plain->getAllProcessorFeatures(), isGiven))
      throw CompileError(fmt::format("the feature {:?} needs a + or a - before it", given.cpu));
    requireKnown("CPU", given.cpu, plain->getAllProcessorDescriptions(), triple);
  }
  for (llvm::StringRef feature : llvm::split(given.features, ',')) {
    if (!feature.empty() && !feature.consume_front("+") && !feature.consume_front("-"))
      throw CompileError(fmt::format("the feature {:?} needs a + or a - before it", feature.str()));
    if (!feature.empty())
      requireKnown("feature", feature, plain->getAllProcessorFeatures(), triple);
  }
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      target.createMCSubtargetInfo(triple, given.cpu, given.features));
}

std::unique_ptr<llvm::TargetMachine>
createTargetMachine(const Processor &processor, llvm::StringRef features, Addressing addressing) {
  llvm::Triple triple(processor.llvm.triple);
  std::string all = processor.llvm.features + "," + features.str();
  for (const std::string &extension : processor.extensions)
    all += ",+" + extension;
  llvm::TargetOptions options;
  options.MCOptions.ABIName = processor.llvm.abi;
  options.FunctionSections = true;
  // RISC-V's small model reaches only the lowest addresses, where no board has its memory.
  return std::unique_ptr<llvm::TargetMachine>(targetOf(triple).createTargetMachine(
      triple, processor.llvm.cpu, all, options,
      addressing == Addressing::Relative ? llvm::Reloc::PIC_ : llvm::Reloc::Static,
      triple.isRISCV() ? llvm::CodeModel::Medium : llvm::CodeModel::Small));
}

} // namespace tensmith::cpu
