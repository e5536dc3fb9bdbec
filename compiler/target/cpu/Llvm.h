#pragma once

#include "compiler/target/cpu/Processor.h"
#include "compiler/target/lower/Lowering.h"

namespace tensmith::cpu {

/// Throws CompileError, where LLVM would warn of a name that it does not know, and go on.
std::unique_ptr<llvm::MCSubtargetInfo> createSubtarget(const Specification &given);

enum class Addressing : uint8_t { Relative, Absolute };

/// `features` adjusts those of the processor.
std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Processor &processor,
                                                         llvm::StringRef features = {},
                                                         Addressing = Addressing::Relative);

} // namespace tensmith::cpu
