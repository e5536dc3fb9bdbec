// The launches of repeated calls, with their times.
#pragma once

#include "tensmith/tensmith.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace tensmith::tools {

class Session;

/// How long to keep calling: an exact number of calls if there is one, or else a least time.
struct RunLength {
  double seconds = 0.5;
  std::optional<int64_t> calls;
};

struct ProfiledCall {
  int64_t startNs;
  int64_t endNs;
  std::vector<tensmith_launch_event> launches;
};

/// Never empty. The launches' strings live as long as the session.
using Profile = std::vector<ProfiledCall>;

Profile recordProfile(Session &session, const RunLength &length);

} // namespace tensmith::tools
