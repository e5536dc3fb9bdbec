#include "tools/profile/Trace.h"

#include <nlohmann/json.hpp>

namespace tensmith::tools {

std::string formatTrace(const Profile &profile, std::string_view function) {
  using nlohmann::json;
  json events = json::array();
  auto addSlice = [&](std::string_view category, std::string_view name, int64_t startNs,
                      int64_t endNs) -> json & {
    return events.emplace_back(json{{"ph", "X"},
                                    {"cat", category},
                                    {"name", name},
                                    {"ts", double(startNs - profile.front().startNs) / 1e3},
                                    {"dur", double(endNs - startNs) / 1e3},
                                    {"pid", 1},
                                    {"tid", 1}});
  };
  for (const ProfiledCall &call : profile) {
    addSlice("call", function, call.startNs, call.endNs);
    for (const tensmith_launch_event &launch : call.launches)
      addSlice("launch", launch.kernel_name, launch.start_ns,
               launch.end_ns)["args"] = {{"nodes", launch.label},
                                         {"tasks", launch.tasks},
                                         {"flops", launch.flops},
                                         {"bytes", launch.bytes}};
  }
  json trace = {{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
  // A model's node names need not be UTF-8.
  return trace.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
}

} // namespace tensmith::tools
