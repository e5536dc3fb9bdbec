#include "runtime/device/Device.h"

#include "runtime/device/cpu/CpuDevice.h"
#include "runtime/device/plugin/Plugin.h"
#include "runtime/device/plugin/PluginDevice.h"

#include <strings.h>

namespace tensmith::runtime {
namespace {

struct Driver {
  const char *name;
  Status (*create)(size_t threads, std::unique_ptr<Device> &device);
};

/// The first is the default.
constexpr Driver kDrivers[] = {
    {"cpu", createCpuDevice},
    {"cpu-sync",
     [](size_t, std::unique_ptr<Device> &device) { return createCpuDevice(1, device); }},
};

} // namespace

Status createDevice(const char *name, size_t threads, std::unique_ptr<Device> &device) {
  Message known;
  for (const Driver &driver : kDrivers) {
    if (!name || strcasecmp(name, driver.name) == 0)
      return driver.create(threads, device);
    known.append("%s%s", &driver == kDrivers ? "" : ", ", driver.name);
  }
  const tensmith_plugin *plugin = nullptr;
  TENSMITH_TRY(findPlugin(name, plugin));
  if (plugin && plugin->device)
    return createPluginDevice(name, *plugin->device, device);
  return Status::error(TENSMITH_NOT_FOUND, "unknown device \"%s\"; the devices are %s", name,
                       known.str());
}

} // namespace tensmith::runtime
