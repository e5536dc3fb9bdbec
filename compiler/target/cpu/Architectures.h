// What each architecture's features mean to the templates, and which of them the runtime checks.
#pragma once

#include "compiler/target/cpu/Processor.h"

namespace tensmith::cpu {

/// Fills in all but the name. Of the features that `given` implies, code uses only those that the
/// runtime can check for, on the architectures where it can. Throws CompileError.
Processor describeProcessor(const Specification &given);

/// Takes away the extensions that `used` has no need for.
void dropExtensions(Processor &processor, const Arithmetic &used);

} // namespace tensmith::cpu
