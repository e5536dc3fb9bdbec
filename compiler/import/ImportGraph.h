// Reads a graph in the compiler's own dialect, as `tensmith verify` saves its reproducers.
#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

bool isGraph(std::string_view file);
void importGraph(const std::string &path, std::string_view text, Builder &builder);

} // namespace tensmith
