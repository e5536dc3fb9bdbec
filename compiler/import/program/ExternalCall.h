// Calls of functions that the program only declares. See docs/extending.md.
#pragma once

#include "compiler/import/program/Node.h"

namespace tensmith::program {

Values lowerExternalCall(const Node &node);

} // namespace tensmith::program
