#include "runtime/device/cuda/Driver.h"

#include <dlfcn.h>

namespace tensmith::runtime::cuda {
namespace {

enum : uint16_t {
  kOutOfMemory = 2,
  kStubLibrary = 34,
  kNoDevice = 100,
  kNoCodeForDevice = 209,
  kNewerPtx = 222,
  kIllegalAddress = 700,
  kTooFewResources = 701,
  kLaunchFailed = 719,
};

/// A driver leaves threads and exit handlers behind, so it is never closed.
void *openLibrary(Vendor vendor) {
  if (vendor == Vendor::Nvidia)
    return dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void *newest = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_LOCAL);
  return newest ? newest : dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_LOCAL);
}

template <typename Function>
bool find(void *library, const char *name, Function &function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

} // namespace

Status Driver::open(Vendor wanted) {
  vendor = wanted;
  bool isNvidia = vendor == Vendor::Nvidia;
  void *library = openLibrary(vendor);
  if (!library)
    return Status::error(TENSMITH_NOT_FOUND, "this machine has no %s",
                         isNvidia ? "NVIDIA driver (libcuda.so.1)"
                                  : "ROCm 6 or 7 (libamdhip64.so)");
  constexpr int kOldest = 12000;
  int version = kOldest;
  if (Result(*getVersion)(int *) = nullptr; find(library, "cuDriverGetVersion", getVersion))
    TENSMITH_TRY(check(getVersion(&version), "start"));
  if (version < kOldest)
    return Status::error(TENSMITH_NOT_FOUND,
                         "the NVIDIA driver is for CUDA %d.%d, and 12.0 (driver 525) is the oldest "
                         "that works",
                         version / 1000, version % 1000 / 10);
  auto require = [&](const char *cuda, const char *hip, auto &function) {
    const char *name = isNvidia ? cuda : hip;
    return !name || find(library, name, function)
               ? Status()
               : Status::error(TENSMITH_NOT_FOUND, "the %s driver is too old: it lacks %s", title(),
                               name);
  };
#define TENSMITH_FIND(member, cuda, hip, ...) TENSMITH_TRY(require(cuda, hip, member));
  TENSMITH_DRIVER_FUNCTIONS(TENSMITH_FIND)
#undef TENSMITH_FIND
  find(library, "cuGraphAddDependencies_v2", graphAddEdges);
  // Whatever the cause, there is then no device to look for.
  if (Status started = check(init(0), "start"); !started.ok())
    return Status::error(TENSMITH_NOT_FOUND, "%s", started.message());
  return check(deviceGetCount(&deviceCount), "count its devices");
}

Status Driver::check(Result result, const char *action) const {
  if (result == 0)
    return {};
  auto error = [&](tensmith_code code, const char *cause) {
    return Status::error(code, "%s cannot %s: %s", title(), action, cause);
  };
  const char *text = nullptr;
  if (!getErrorString || getErrorString(result, &text) != 0 || !text)
    text = "unknown error";
  switch (result) {
  case kOutOfMemory:
    return error(TENSMITH_OUT_OF_RESOURCES, "the device is out of memory");
  case kStubLibrary:
  case kNoDevice:
    return error(TENSMITH_NOT_FOUND, "this machine has no GPU for it");
  case kNewerPtx:
    return error(TENSMITH_UNSUPPORTED, "the driver is older than the kernel's PTX");
  case kNoCodeForDevice:
  case kTooFewResources:
    return error(TENSMITH_UNSUPPORTED, text);
  default:
    // These spoil the context for the rest of the process.
    return error(result >= kIllegalAddress && result <= kLaunchFailed ? TENSMITH_DEVICE_LOST
                                                                      : TENSMITH_IO_ERROR,
                 text);
  }
}

} // namespace tensmith::runtime::cuda
