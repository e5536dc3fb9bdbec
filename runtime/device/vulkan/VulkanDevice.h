// Runs kernels through Vulkan. The loader is opened only when one of these is called.
#pragma once

#include "runtime/device/Device.h"

namespace tensmith::runtime {

/// Devices are numbered best first. TENSMITH_NOT_FOUND means that there are no more.
Status createVulkanDevice(size_t ordinal, std::unique_ptr<Device> &device);
void listVulkanDevices(DeviceVisitor visit, void *user);

} // namespace tensmith::runtime
