#pragma once

#include "compiler/backend/Target.h"

namespace tensmith::cpu {

/// `processor` is empty for this machine, or as Processor.h takes it. Throws CompileError.
std::unique_ptr<Target> createCpuTarget(std::string_view processor, const CompileOptions &);

} // namespace tensmith::cpu
