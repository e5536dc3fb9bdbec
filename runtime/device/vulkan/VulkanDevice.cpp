#include "runtime/device/vulkan/VulkanDevice.h"

#include "runtime/device/vulkan/VulkanQueue.h"

namespace tensmith::runtime {
namespace {

using namespace vulkan;

class VulkanDevice final : public Device {
public:
  Status open(size_t ordinal) {
    TENSMITH_TRY(gpu.open(ordinal));
    return cache.open();
  }

  size_t threadCount() const override { return 1; }
  bool isHardware() const override {
    return gpu.capabilities.properties.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
  }
  bool isInherited() const override { return !checkProcess().ok(); }
  const char *kind() const override { return "vulkan"; }
  Status check(const schema::Variant &variant) const override {
    return checkShaders(variant, gpu.capabilities);
  }

  Status createQueue(const Module &, const schema::Variant &variant,
                     std::unique_ptr<Queue> &queue) override {
    TENSMITH_TRY(checkProcess());
    std::unique_ptr<VulkanQueue> created;
    TENSMITH_TRY(make(created, gpu, variant, mirrors));
    TENSMITH_TRY(created->open(variant, cache));
    queue = std::move(created);
    return {};
  }

private:
  Gpu gpu;
  PipelineCache cache{gpu};
  Mirrors mirrors;
};

} // namespace

Status createVulkanDevice(size_t ordinal, std::unique_ptr<Device> &device) {
  std::unique_ptr<VulkanDevice> created;
  TENSMITH_TRY(make(created));
  TENSMITH_TRY(created->open(ordinal));
  device = std::move(created);
  return {};
}

void listVulkanDevices(DeviceVisitor visit, void *user) {
  Instance instance;
  if (!instance.open().ok())
    return;
  for (size_t n = 0; n < instance.devices.size(); ++n) {
    Capabilities capabilities;
    if (!capabilities.query(instance, instance.devices[n]).ok())
      continue;
    Message name, target;
    name.append("vulkan:%zu", n);
    target.append("vulkan:%s", capabilities.environment().str());
    tensmith_device_info info{name.str(), capabilities.properties.properties.deviceName,
                              target.str()};
    visit(user, &info);
  }
}

} // namespace tensmith::runtime
