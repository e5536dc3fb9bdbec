// The text of the scripts that reproduce a fault. Each piece starts with a space.
#pragma once

#include "compiler/base/CompileOptions.h"

namespace tensmith::tools {

/// Quoted, so that the shell reads it as one word of plain text.
std::string shellWord(std::string_view text);

/// The flags that change what is compiled, as `tensmith compile` spells them.
std::string shellFlags(const CompileOptions &options);

} // namespace tensmith::tools
