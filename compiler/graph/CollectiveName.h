// A collective is a `graph.call`, whose callee says what it does.
#pragma once

#include "format/Collective.h"

#include <fmt/format.h>

namespace tensmith::graph {

/// The inverse of `Collective::parse`.
inline std::string calleeFor(const Collective &collective) {
  return fmt::format("{}{} {} {} {}", Collective::kPrefix, Collective::kKinds[collective.kind],
                     collective.rankCount, collective.number, collective.groups);
}

} // namespace tensmith::graph
