// In place of the Vulkan device, in a runtime that is built without it.
#include "runtime/device/vulkan/VulkanDevice.h"

namespace tensmith::runtime {

Status createVulkanDevice(size_t, std::unique_ptr<Device> &) {
  return Status::error(TENSMITH_NOT_FOUND, "this runtime was built without Vulkan");
}

void listVulkanDevices(DeviceVisitor, void *) {}

} // namespace tensmith::runtime
