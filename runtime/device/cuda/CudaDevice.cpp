#include "runtime/device/cuda/CudaDevice.h"

#include "runtime/device/cuda/CudaQueue.h"

namespace tensmith::runtime {
namespace {

using namespace cuda;

const char *kindOf(Vendor vendor) { return vendor == Vendor::Nvidia ? "cuda" : "hip"; }

class CudaDevice final : public Device {
public:
  Status open(Vendor vendor, size_t ordinal) {
    TENSMITH_TRY(gpu.find(vendor, ordinal));
    return gpu.open();
  }

  size_t threadCount() const override { return 1; }
  const char *kind() const override { return kindOf(gpu.driver.vendor); }
  Status check(const schema::Variant &variant) const override { return checkKernels(variant, gpu); }

  Status createQueue(const Module &, const schema::Variant &variant,
                     std::unique_ptr<Queue> &queue) override {
    std::unique_ptr<CudaQueue> created;
    TENSMITH_TRY(make(created, gpu, variant, mirrors));
    TENSMITH_TRY(created->open());
    queue = std::move(created);
    return {};
  }

private:
  Gpu gpu;
  Mirrors mirrors;
};

Status create(Vendor vendor, size_t ordinal, std::unique_ptr<Device> &device) {
  std::unique_ptr<CudaDevice> created;
  TENSMITH_TRY(make(created));
  TENSMITH_TRY(created->open(vendor, ordinal));
  device = std::move(created);
  return {};
}

void list(Vendor vendor, DeviceVisitor visit, void *user) {
  Gpu gpu;
  for (size_t n = 0; gpu.find(vendor, n).ok(); ++n) {
    Message name, target;
    name.append("%s:%zu", kindOf(vendor), n);
    vendor == Vendor::Nvidia ? target.append("cuda:sm_%d", gpu.capability)
                             : target.append("rocm:CHIP");
    tensmith_device_info info{name.str(), gpu.name, target.str()};
    visit(user, &info);
  }
}

} // namespace

Status createCudaDevice(size_t ordinal, std::unique_ptr<Device> &device) {
  return create(Vendor::Nvidia, ordinal, device);
}
Status createHipDevice(size_t ordinal, std::unique_ptr<Device> &device) {
  return create(Vendor::Amd, ordinal, device);
}
void listCudaDevices(DeviceVisitor visit, void *user) { list(Vendor::Nvidia, visit, user); }
void listHipDevices(DeviceVisitor visit, void *user) { list(Vendor::Amd, visit, user); }

} // namespace tensmith::runtime
