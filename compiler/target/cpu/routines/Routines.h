#pragma once

#include "compiler/target/cpu/Llvm.h"

namespace tensmith::cpu {

using Object = llvm::SmallString<0>;

/// Defines what `objects` call in place of the instructions that their processor lacks, such as
/// arithmetic on floats. So kernels need no library. Empty if they call nothing.
Object compileRoutines(llvm::ArrayRef<Object> objects, llvm::TargetMachine &machine);

} // namespace tensmith::cpu
