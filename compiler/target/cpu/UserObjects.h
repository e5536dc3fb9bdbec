#pragma once

#include "compiler/target/cpu/Processor.h"

#include <set>

namespace tensmith::cpu {

bool isObjectFile(const std::string &path);

/// The functions that an object file exports. Throws CompileError unless the runtime of
/// `processor` could load it.
std::set<std::string> kernelsInObject(const std::string &path, const Processor &processor);

} // namespace tensmith::cpu
