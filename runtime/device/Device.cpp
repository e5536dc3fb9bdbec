#include "runtime/device/Device.h"

#include "format/PortableCode.h"
#include "runtime/Parts.h"
#include "runtime/device/cpu/CpuDevice.h"
#include "runtime/device/cuda/CudaDevice.h"
#include "runtime/device/plugin/Plugin.h"
#include "runtime/device/plugin/PluginDevice.h"
#include "runtime/device/vulkan/VulkanDevice.h"
#include "runtime/job/Launcher.h"
#include "runtime/module/Module.h"

#include <cctype>
#include <charconv>
#include <cstring>

namespace tensmith::runtime {
namespace {

struct Driver {
  std::string_view name;
  /// `ordinal` tells apart several devices of one driver.
  Status (*create)(size_t ordinal, size_t threads, std::unique_ptr<Device> &device);
  void (*list)(DeviceVisitor, void *user);
  bool isGpu = false;
};

[[maybe_unused]] Status createAbsent(size_t, size_t, std::unique_ptr<Device> &) {
  return Status::error(TENSMITH_NOT_FOUND, "this runtime was built without that kind of device");
}

/// A driver that is left out of the build keeps its name, and nothing refers to its functions.
template <bool isBuilt, auto &create, auto &list>
constexpr Driver gpuDriver(std::string_view name) {
  if constexpr (isBuilt)
    return {name, [](size_t ordinal, size_t, auto &device) { return create(ordinal, device); },
            list, true};
  else
    return {name, createAbsent, [](DeviceVisitor, void *) {}, true};
}

/// The first is the default.
constexpr Driver kDrivers[] = {
    {"cpu", [](size_t, size_t threads, auto &device) { return createCpuDevice(threads, device); },
     [](DeviceVisitor visit, void *user) {
       tensmith_device_info info{"cpu", kHasThreads ? "a pool of threads" : "the calling thread",
                                 "cpu"};
       visit(user, &info);
     }},
    {"cpu-sync", [](size_t, size_t, auto &device) { return createCpuDevice(1, device); },
     [](DeviceVisitor visit, void *user) {
       tensmith_device_info info{"cpu-sync", "the calling thread", "cpu"};
       visit(user, &info);
     }},
    gpuDriver<kHasCuda, createCudaDevice, listCudaDevices>("cuda"),
    gpuDriver<kHasCuda, createHipDevice, listHipDevices>("hip"),
    gpuDriver<kHasVulkan, createVulkanDevice, listVulkanDevices>("vulkan"),
};

bool hasVariantFor(const schema::Module &module, std::string_view kind) {
  return std::any_of(
      module.variants()->begin(), module.variants()->end(),
      [&](const schema::Variant *variant) { return variant->device()->string_view() == kind; });
}

/// The ranks on one machine take a GPU each.
[[maybe_unused]] std::unique_ptr<Device> findRanksGpu(const Driver &driver,
                                                      const schema::Module &module) {
  std::optional<int> ordinal = launchedLocalRank();
  std::unique_ptr<Device> device;
  const schema::Variant *variant = nullptr;
  bool suits = ordinal && hasCollectives(module) && driver.create(*ordinal, 0, device).ok() &&
               device->isHardware() && chooseVariant(module, *device, variant).ok();
  return suits ? std::move(device) : nullptr;
}

/// Opens the first of a driver's GPUs that can run the module. `refusal` says why not, if none can.
std::unique_ptr<Device> findGpu(const Driver &driver, const schema::Module &module,
                                Status &refusal) {
  if constexpr (kHasMpi)
    if (std::unique_ptr<Device> own = findRanksGpu(driver, module))
      return own;
  for (size_t ordinal = 0;; ++ordinal) {
    std::unique_ptr<Device> device;
    const schema::Variant *variant = nullptr;
    Status status = driver.create(ordinal, 0, device);
    bool isLast = status.code() == TENSMITH_NOT_FOUND;
    if (status.ok())
      status = chooseVariant(module, *device, variant);
    if (status.ok())
      return device;
    if (refusal.ok())
      refusal = std::move(status);
    if (isLast)
      return nullptr;
  }
}

} // namespace

Status Queue::measure(const Launch &work, int64_t &nanoseconds) {
  int64_t start = nowNs();
  TENSMITH_TRY(launch(work));
  TENSMITH_TRY(wait());
  nanoseconds = nowNs() - start;
  return {};
}

Status Queue::clear(std::byte *memory, size_t bytes) {
  std::memset(memory, 0, bytes);
  return {};
}

Status Queue::allocateResult(size_t, DeviceResult &) {
  return Status::error(TENSMITH_UNSUPPORTED, "only a CUDA or HIP device can keep a result");
}

Status createDevice(const char *name, size_t threads, std::unique_ptr<Device> &device) {
  std::string_view text = name ? name : kDrivers[0].name, kind = text.substr(0, text.find(':'));
  size_t ordinal = 0;
  bool isPlain = kind == text;
  bool isNumbered =
      text.size() > kind.size() + 1 &&
      std::from_chars(text.data() + kind.size() + 1, text.data() + text.size(), ordinal) ==
          std::from_chars_result{text.data() + text.size(), {}};
  auto lower = [](unsigned char letter) { return std::tolower(letter); };
  Message known;
  for (const Driver &driver : kDrivers) {
    if (std::ranges::equal(kind, driver.name, {}, lower) &&
        (isPlain || (isNumbered && driver.isGpu)))
      return driver.create(ordinal, threads, device);
    known.append("%s%.*s%s", &driver == kDrivers ? "" : ", ", TENSMITH_TEXT(driver.name),
                 driver.isGpu ? "[:N]" : "");
  }
  if constexpr (kHasPlugins) {
    const tensmith_plugin *plugin = nullptr;
    TENSMITH_TRY(findPlugin(name, plugin));
    if (plugin && plugin->device)
      return createPluginDevice(name, *plugin->device, device);
  }
  return Status::error(TENSMITH_NOT_FOUND, "unknown device \"%s\"; the devices are %s", name,
                       known.str());
}

Status createDeviceFor(const schema::Module &module, size_t threads,
                       std::unique_ptr<Device> &device) {
  Status refusal;
  for (const Driver &driver : kDrivers)
    if (driver.isGpu && hasVariantFor(module, driver.name) && !(device && device->isHardware()))
      if (std::unique_ptr<Device> found = findGpu(driver, module, refusal))
        device = std::move(found);
  if (hasVariantFor(module, "cpu") && !(device && device->isHardware()))
    return createCpuDevice(threads, device);
  if (device || !refusal.ok())
    return device ? Status() : std::move(refusal);
  const char *kind = module.variants()->Get(0)->device()->c_str();
  return createDevice(kind, threads, device).in("the module needs a %s device", kind);
}

Status chooseVariant(const schema::Module &module, const Device &device,
                     const schema::Variant *&chosen, bool isPortableOnly) {
  Message refusals;
  for (const schema::Variant *candidate : *module.variants()) {
    const char *target = candidate->target()->c_str();
    std::string_view kind = candidate->device()->string_view();
    // Only the CPU heeds a loader's name, and callers go by the target's.
    bool isPortable = kind == "cpu" && target == portable::kName && candidate->loader() &&
                      candidate->loader()->string_view() == portable::kName;
    Status status =
        isPortableOnly && !isPortable
            ? Status::error(TENSMITH_UNSUPPORTED, "is native code, which is refused; compile "
                                                  "with --target=portable")
        : kind == device.kind()
            ? device.check(*candidate)
            : Status::error(TENSMITH_UNSUPPORTED, "needs a %.*s device", TENSMITH_TEXT(kind));
    if (status.code() != TENSMITH_UNSUPPORTED) {
      chosen = candidate;
      return std::move(status).in("variant %s", target);
    }
    refusals.append("%s%s %s", *refusals.str() ? "; " : "", target, status.message());
  }
  return Status::error(TENSMITH_UNSUPPORTED, "this machine cannot run the module: %s",
                       refusals.str());
}

void listDevices(DeviceVisitor visit, void *user) {
  for (const Driver &driver : kDrivers)
    driver.list(visit, user);
}

} // namespace tensmith::runtime
