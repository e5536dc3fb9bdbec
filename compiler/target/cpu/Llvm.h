// From an LLVM module to an object file.
#pragma once

#include "compiler/target/cpu/Processor.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tensmith::cpu {

/// For position-independent code. `features` adjusts those of the processor's level.
std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Processor &processor,
                                                         llvm::StringRef features = {});

/// `pipeline` is in the syntax of `opt -passes`.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, llvm::StringRef pipeline);

/// Sets the module's triple and layout, optimizes it, and generates its code.
llvm::SmallString<0> emitObject(llvm::Module &module, llvm::TargetMachine &machine,
                                llvm::StringRef pipeline);

} // namespace tensmith::cpu
