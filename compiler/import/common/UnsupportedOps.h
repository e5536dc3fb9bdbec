#pragma once

#include "compiler/builder/Builder.h"

#include <map>

namespace tensmith {

/// By op, the names of its nodes.
using UnsupportedOps = std::map<std::string, std::vector<std::string_view>>;

/// Fails with one error that lists them all, unless there are none.
void requireNone(Builder &builder, const UnsupportedOps &ops);

} // namespace tensmith
