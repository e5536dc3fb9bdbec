#include "tools/profile/Report.h"

#include "tools/support/Text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace tensmith::tools {
namespace {

struct Cost {
  size_t launches = 0;
  double nanoseconds = 0;
  double flops = 0;
  double bytes = 0;

  void operator+=(const Cost &other) {
    launches += other.launches;
    nanoseconds += other.nanoseconds;
    flops += other.flops;
    bytes += other.bytes;
  }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// The first call's launches. Other calls count where they made the same launch at the same place.
std::vector<Cost> medianCosts(const Profile &profile) {
  std::vector<Cost> costs;
  for (const tensmith_launch_event &launch : profile.front().launches) {
    size_t place = costs.size();
    std::vector<double> times;
    for (const ProfiledCall &call : profile)
      if (place < call.launches.size() && call.launches[place].kernel == launch.kernel)
        times.push_back(double(call.launches[place].end_ns - call.launches[place].start_ns));
    costs.push_back({1, median(std::move(times)), double(launch.flops), double(launch.bytes)});
  }
  return costs;
}

/// "contract_12" is a "contract".
std::string_view kindOf(std::string_view kernel) {
  size_t end = kernel.find_last_not_of("0123456789");
  return end != kernel.npos && kernel[end] == '_' ? kernel.substr(0, end) : kernel;
}

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

std::string formatCost(const Cost &cost, const Cost &total,
                       const std::optional<Ceilings> &ceilings) {
  auto rate = [&](double amount, double Ceilings::*ceiling) {
    double value = ratio(amount, cost.nanoseconds);
    return fmt::format(" {:9.1f}", value) +
           (ceilings ? fmt::format(" {:5.0f}%", 100 * ratio(value, *ceilings.*ceiling)) : "");
  };
  return fmt::format("{:11.1f} {:6.1f}%", cost.nanoseconds / 1e3,
                     100 * ratio(cost.nanoseconds, total.nanoseconds)) +
         rate(cost.flops, &Ceilings::gigaflopsPerSecond) +
         rate(cost.bytes, &Ceilings::gigabytesPerSecond);
}

} // namespace

std::string formatReport(const Profile &profile, const std::optional<Ceilings> &ceilings) {
  const std::vector<tensmith_launch_event> &launches = profile.front().launches;
  std::vector<Cost> costs = medianCosts(profile);
  Cost total;
  std::map<std::string_view, Cost> byKind;
  size_t nameWidth = std::string_view("kernel").size();
  for (size_t i = 0; i < launches.size(); ++i) {
    std::string_view kernel = launches[i].kernel_name;
    total += costs[i];
    byKind[kindOf(kernel)] += costs[i];
    nameWidth = std::max(nameWidth, kernel.size());
  }

  std::string text, headings = fmt::format("  time (us)   share   GFLOP/s{0}      GB/s{0}",
                                           ceilings ? "   peak" : "");
  if (ceilings)
    text = fmt::format("Ceilings on {}: {:.1f} GFLOP/s ({} f32), {:.1f} GB/s (memory)\n\n",
                       countOf(ceilings->threads, "thread"), ceilings->gigaflopsPerSecond,
                       ceilings->instructions, ceilings->gigabytesPerSecond);
  auto addRow = [&](auto number, std::string_view name, std::string_view figures) {
    text += fmt::format("{:>8}  {:<{}}{}\n", number, name, nameWidth, figures);
  };

  addRow("launch", "kernel", headings + "  nodes");
  for (size_t i = 0; i < launches.size(); ++i)
    addRow(i, launches[i].kernel_name,
           formatCost(costs[i], total, ceilings) + "  " + launches[i].label);

  std::vector<std::pair<std::string_view, Cost>> kinds(byKind.begin(), byKind.end());
  std::ranges::sort(kinds, {}, [](const auto &kind) { return -kind.second.nanoseconds; });
  kinds.emplace_back("all", total);
  text += '\n';
  addRow("launches", "kind", headings);
  for (const auto &[kind, cost] : kinds)
    addRow(cost.launches, kind, formatCost(cost, total, ceilings));

  std::vector<double> callTimes;
  for (const ProfiledCall &call : profile)
    callTimes.push_back(double(call.endNs - call.startNs));
  return text + fmt::format("\nMedians of {}. A whole profiled call takes {:.1f} us.\n",
                            countOf(profile.size(), "call"), median(callTimes) / 1e3);
}

} // namespace tensmith::tools
