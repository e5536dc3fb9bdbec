#include "compiler/target/cpu/Llvm.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace tensmith::cpu {

std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Processor &processor,
                                                         llvm::StringRef features) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
  });
  llvm::Triple triple(processor.triple);
  std::string ignored;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, ignored)
          ->createTargetMachine(triple, processor.level, features, {}, llvm::Reloc::PIC_,
                                llvm::CodeModel::Small));
}

} // namespace tensmith::cpu
