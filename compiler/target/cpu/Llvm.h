#pragma once

#include "compiler/target/cpu/Processor.h"
#include "compiler/target/lower/Lowering.h"

namespace tensmith::cpu {

/// For position-independent code. `features` adjusts those of the processor's level.
std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Processor &processor,
                                                         llvm::StringRef features = {});

} // namespace tensmith::cpu
