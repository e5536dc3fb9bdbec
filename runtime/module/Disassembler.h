// Bytecode as text, for tools and tests. The runtime itself never calls this.
#pragma once

#include "format/Module_generated.h"

#include <string>

namespace tensmith::runtime {

/// Every import and function of a verified variant, one instruction a line.
std::string disassemble(const schema::Variant &variant);

} // namespace tensmith::runtime
