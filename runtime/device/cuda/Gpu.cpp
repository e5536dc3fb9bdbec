#include "runtime/device/cuda/Gpu.h"

namespace tensmith::runtime::cuda {

// The context stays, as results may outlive the device. The pool goes with the last of them.
Gpu::~Gpu() {
  if (!pool)
    return;
  Current current(*this);
  driver.poolDestroy(pool);
}

Status Gpu::find(Vendor vendor, size_t wanted) {
  TENSMITH_TRY(driver.open(vendor));
  if (std::cmp_greater_equal(wanted, driver.deviceCount))
    return Status::error(TENSMITH_NOT_FOUND, "there is no %s device %zu; this machine has %d",
                         driver.title(), wanted, driver.deviceCount);
  ordinal = int(wanted);
  const char *action = "describe a device";
  TENSMITH_TRY(driver.check(driver.deviceGet(&device, ordinal), action));
  TENSMITH_TRY(driver.check(driver.deviceGetName(name, sizeof name - 1, device), action));
  if (vendor == Vendor::Amd)
    return {};
  constexpr int kUnits = 16, kMajor = 75, kMinor = 76;
  int major = 0, minor = 0;
  for (auto [value, attribute] : {std::pair(&units, kUnits), {&major, kMajor}, {&minor, kMinor}})
    TENSMITH_TRY(driver.check(driver.deviceGetAttribute(value, attribute, device), action));
  capability = 10 * major + minor;
  return {};
}

Status Gpu::open() {
  TENSMITH_TRY(driver.check(driver.contextRetain(&context, device), "open the device"));
  Current current(*this);
  PoolProperties properties{.device = ordinal};
  TENSMITH_TRY(driver.check(driver.poolCreate(&pool, &properties), "create a pool of memory"));
  // Or else each wait would give the pool's spare memory back to the system.
  constexpr int kReleaseThreshold = 4;
  uint64_t never = UINT64_MAX;
  return driver.check(driver.poolSetAttribute(pool, kReleaseThreshold, &never), "set up a pool");
}

} // namespace tensmith::runtime::cuda
