// The timeline of `benchmark --trace`.
#pragma once

#include "tools/profile/Profile.h"

#include <string>
#include <string_view>

namespace tensmith::tools {

/// JSON in Chrome's trace event format, which Perfetto opens: each call, with its launches inside.
std::string formatTrace(const Profile &profile, std::string_view function);

} // namespace tensmith::tools
