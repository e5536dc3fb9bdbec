#pragma once

#include "runtime/device/Device.h"
#include "tensmith/plugin.h"

namespace tensmith::runtime {

/// Runs the variants that the plugin `name` compiled.
Status createPluginDevice(const char *name, const tensmith_plugin_device &plugin,
                          std::unique_ptr<Device> &device);

} // namespace tensmith::runtime
