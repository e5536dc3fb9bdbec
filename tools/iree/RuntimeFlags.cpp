#include "tools/iree/RuntimeFlags.h"

#include "runtime/base/Platform.h"
#include "tools/cli/FlagValues.h"
#include "tools/parameters/Archive.h"
#include "tools/support/Text.h"

#include <sched.h>

namespace tensmith::tools::iree {
namespace {

constexpr int64_t kMostThreads = 1024;

struct Driver {
  std::string_view name, device, description;
};

constexpr Driver kDrivers[] = {{"local-sync", "cpu-sync", "The calling thread"},
                               {"local-task", "cpu", "A pool of threads"},
                               {"cuda", "cuda", "An NVIDIA GPU"},
                               {"hip", "hip", "An AMD GPU"},
                               {"vulkan", "vulkan", "A GPU, through Vulkan"}};

/// "driver[://path][?parameters]"
std::string takeDevice(Flags &flags) {
  Words devices = flags.takeAll({"device", "driver"});
  if (devices.size() > 1)
    fail("--device is given {} times, but a module runs on one device", devices.size());
  if (devices.empty())
    return "";
  std::string name = lowercase(split(devices[0], ":?").front());
  const Driver *driver = std::ranges::find(kDrivers, name, &Driver::name);
  if (driver == std::end(kDrivers))
    fail("there is no driver {}; the drivers are local-sync, local-task, cuda, hip and vulkan",
         quote(name));
  std::string_view path = split(devices[0], "?").front();
  path.remove_prefix(std::min(name.size() + std::string_view("://").size(), path.size()));
  return name == driver->device && !path.empty() ? fmt::format("{}:{}", name, path)
                                                 : std::string(driver->device);
}

void keepToCpus(const Words &lists) {
  cpu_set_t cpus{};
  for (const std::string &list : lists)
    for (std::string_view id : split(list, ","))
      CPU_SET(parseCount("--task_topology_cpu_ids", id, 0, CPU_SETSIZE - 1), &cpus);
  if (!lists.empty() && ::sched_setaffinity(0, sizeof cpus, &cpus) != 0)
    fail("--task_topology_cpu_ids names no CPU that this process may use");
}

/// A pool never has more threads than cores, so a count and a cap are the same thing.
size_t takeThreadCount(Flags &flags) {
  auto count = [&](const std::string &name) {
    return parseCount("--" + name, flags.take({name}).value_or("0"), 0, kMostThreads);
  };
  int64_t exact = count("task_topology_group_count"), most = count("task_topology_max_group_count");
  return exact ? exact : most;
}

} // namespace

std::vector<ParameterFile> takeParameterFiles(Flags &flags) {
  flags.takeChoice("parameter_mode", {"file", "mmap", "preload"});
  std::vector<ParameterFile> files;
  std::ranges::transform(flags.takeAll({"parameters"}), std::back_inserter(files),
                         parseParameterFile);
  return files;
}

SessionOptions takeSessionFlags(Flags &flags) {
  SessionOptions session{.function = flags.take({"function", "entry_function"}).value_or(""),
                         .device = takeDevice(flags),
                         .threads = takeThreadCount(flags),
                         .parameters = takeParameterFiles(flags),
                         .allowsUnusedParameters = true};
  keepToCpus(flags.takeAll({"task_topology_cpu_ids"}));
  flags.takeChoice("module_mode", {"preload", "mmap"});
  flags.refuse({"trace_execution", "device_profiling", "device_capture", "device_replay",
                "instrument_file", "device_statistics", "dispatch_statistics"},
               "use `tensmith benchmark --profile`");
  flags.ignore({"task_worker_", "task_abort_", "task_topology_mode", "task_topology_nodes",
                "task_topology_performance_level", "task_topology_distribution",
                "task_topology_favor", "task_topology_snapshot", "device_allocator",
                "device_lead_allocator", "cuda_", "hip_", "vulkan_"});
  return session;
}

std::string takeModules(Flags &flags, SessionOptions &session) {
  Words paths = flags.takeAll({"module", "module_file"});
  if (paths.empty())
    fail("--module is required");
  session.imports.assign(paths.begin(), paths.end() - 1);
  return paths.back();
}

bool listDevices(Flags &flags) {
  bool drivers = !flags.takeWords({"list_drivers"}).empty();
  bool devices = !flags.takeWords({"list_devices"}).empty();
  bool details = !flags.takeWords({"dump_devices"}).empty();
  for (const Driver &driver : kDrivers) {
    if (drivers)
      fmt::print("{:>16}: {}\n", driver.name, driver.description);
  }
  auto print = [](void *inFull, const tensmith_device_info *device) {
    std::vector<std::string_view> parts = split(device->name, ":");
    const Driver *driver = std::ranges::find(kDrivers, parts[0], &Driver::device);
    std::string address = fmt::format("{}://{}", driver->name, parts.size() > 1 ? parts[1] : "");
    fmt::print(fmt::runtime(*static_cast<bool *>(inFull) ? "# --device={}\n#   {}\n" : "{}\n"),
               address, device->description);
  };
  if (bool inFull = !devices; !drivers && (devices || details))
    tensmith_device_list(print, &inFull);
  return drivers || devices || details;
}

void printStatistics() {
  auto print = [](std::string_view kind, const runtime::MemoryCounts &bytes) {
    fmt::print(stderr, "{:>12}: {:12}B peak / {:12}B allocated / {:12}B freed / {:12}B live\n",
               kind, bytes.peak, bytes.allocated, bytes.freed, bytes.allocated - bytes.freed);
  };
  std::fflush(stdout);
  fmt::print(stderr, "[[ iree_hal_allocator_t memory statistics ]]\n");
  // The CPU is the device, so nothing is staged on the host.
  print("HOST_LOCAL", {});
  print("DEVICE_LOCAL", runtime::countMemory());
}

} // namespace tensmith::tools::iree
