#include "runtime/device/cpu/UsableCores.h"

#include "runtime/base/Status.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sched.h>
#include <string_view>
#include <unistd.h>

namespace tensmith::runtime {
namespace {

/// The first two numbers in a file. What is missing or no number ("max") reads as 0.
std::pair<long long, long long> readNumbers(const Message &directory, const char *name) {
  Message path = directory;
  path.append("/%s", name);
  char line[64] = "";
  if (FILE *file = std::fopen(path.str(), "re")) {
    if (!std::fgets(line, sizeof line, file))
      line[0] = '\0';
    std::fclose(file);
  }
  char *rest = nullptr;
  long long first = std::strtoll(line, &rest, 10);
  return {first, std::strtoll(rest, nullptr, 10)};
}

size_t quotaOfGroup(const Message &directory, bool isV2) {
  auto [quota, period] = readNumbers(directory, isV2 ? "cpu.max" : "cpu.cfs_quota_us");
  if (!isV2)
    period = readNumbers(directory, "cpu.cfs_period_us").first;
  // Rounded down: workers that spin past the quota get the whole process throttled.
  return quota > 0 && period > 0 ? std::max(quota / period, 1LL) : SIZE_MAX;
}

} // namespace

size_t cgroupQuotaCores(const char *membershipFile, const char *cgroupRoot) {
  FILE *file = std::fopen(membershipFile, "re");
  if (!file)
    return SIZE_MAX;
  size_t cores = SIZE_MAX;
  // Each line is "id:controllers:/path", with no controllers for v2.
  for (char buffer[1024]; std::fgets(buffer, sizeof buffer, file);) {
    std::string_view line = buffer;
    auto has = [&](const char *text) { return line.find(text) != line.npos; };
    bool isV2 = line.starts_with("0::");
    if (!has(":/") || !(isV2 || has(":cpu:") || has(":cpu,") || has(",cpu:")))
      continue;
    // A container sees its own group at the root, so the walk must go all the way up.
    std::string_view path = line.substr(0, line.find('\n')).substr(line.find(":/") + 1);
    for (;; path = path.substr(0, path.rfind('/'))) {
      Message directory;
      directory.append("%s%s%.*s", cgroupRoot, isV2 ? "" : "/cpu", TENSMITH_TEXT(path));
      cores = std::min(cores, quotaOfGroup(directory, isV2));
      if (path.empty())
        break;
    }
  }
  std::fclose(file);
  return cores;
}

size_t usableCores() {
  cpu_set_t mask;
  long cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
  return std::min<size_t>(std::max(cores, 1L),
                          cgroupQuotaCores("/proc/self/cgroup", "/sys/fs/cgroup"));
}

} // namespace tensmith::runtime
