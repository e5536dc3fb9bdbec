#include "tools/profile/Profile.h"

#include "tools/session/Session.h"

#include <chrono>

namespace tensmith::tools {
namespace {

/// Fewer calls give no median worth the name.
constexpr int64_t kFewestCalls = 5;
/// Bounds a profile's memory, and a trace's size, when calls are very quick.
constexpr size_t kMostEvents = 50'000;

/// The runtime's launch times are on the same clock.
int64_t nowNs() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

} // namespace

Profile recordProfile(Session &session, const RunLength &length) {
  Profile profile;
  size_t events = 0;
  auto isEnough = [&] {
    if (length.calls && std::ssize(profile) >= *length.calls)
      return true;
    if (std::ssize(profile) < kFewestCalls)
      return false;
    double seconds = 1e-9 * double(profile.back().endNs - profile.front().startNs);
    return events >= kMostEvents || (!length.calls && seconds >= length.seconds);
  };
  do {
    int64_t startNs = nowNs();
    std::vector<tensmith_launch_event> launches = session.invokeProfiled();
    events += launches.size() + 1;
    profile.push_back({startNs, nowNs(), std::move(launches)});
  } while (!isEnough());
  return profile;
}

} // namespace tensmith::tools
