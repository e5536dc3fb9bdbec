#pragma once

#include <functional>

namespace tensmith::tools {

/// Runs a tool's work, reports what it throws, and gives the status to exit with: 0, 1 for an error
/// or for work that returns false, or 2 for wrong usage.
int exitStatusOf(const std::function<bool()> &work);

} // namespace tensmith::tools
