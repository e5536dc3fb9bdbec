#include "runtime/device/vulkan/Instance.h"

#include <atomic>
#include <cstring>
#include <dlfcn.h>
#include <unistd.h>

namespace tensmith::runtime::vulkan {
namespace {

struct MatrixProperties {
  VkStructureType type = static_cast<VkStructureType>(1000506001);
  void *next = nullptr;
  MatrixShape shape{};
  uint32_t left = 0, right = 0, sum = 0, result = 0, saturates = 0, scope = 0;

  bool isUsable() const {
    constexpr uint32_t kF16 = 0, kF32 = 1, kSubgroup = 3;
    return left == kF16 && right == kF16 && sum == kF32 && result == kF32 && !saturates &&
           scope == kSubgroup;
  }
};

/// For Vulkan's functions that are called once for a count, and again for the items.
template <typename T, typename Function, typename... Leading>
Status enumerate(Array<T> &items, Function function, Leading... leading) {
  uint32_t count = 0;
  TENSMITH_TRY(statusOf(function(leading..., &count, nullptr), "query the driver"));
  TENSMITH_TRY(items.resize(count));
  TENSMITH_TRY(statusOf(function(leading..., &count, items.data()), "query the driver"));
  return items.resize(count);
}

template <typename Head, typename Link>
void chain(Head &head, Link &link) {
  std::memcpy(reinterpret_cast<std::byte *>(&link) + offsetof(VkBaseOutStructure, pNext),
              &head.pNext, sizeof(void *));
  head.pNext = &link;
}

} // namespace

Status statusOf(VkResult result, const char *action) {
  auto error = [&](tensmith_code code, const char *cause) {
    return Status::error(code, "Vulkan cannot %s: %s", action, cause);
  };
  switch (result) {
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    return error(TENSMITH_OUT_OF_RESOURCES, "the device is out of memory");
  case VK_ERROR_OUT_OF_HOST_MEMORY:
    return error(TENSMITH_OUT_OF_RESOURCES, "the host is out of memory");
  case VK_ERROR_DEVICE_LOST:
    return error(TENSMITH_DEVICE_LOST,
                 "the device was lost, as after a reset or a kernel that ran too long");
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    return error(TENSMITH_NOT_FOUND, "no driver is installed");
  default:
    return result >= 0
               ? Status()
               : Status::error(TENSMITH_IO_ERROR, "Vulkan cannot %s: error %d", action, result);
  }
}

Status checkProcess() {
  static const pid_t first = getpid();
  return first == getpid() ? Status()
                           : Status::error(TENSMITH_NOT_FOUND,
                                           "Vulkan cannot be used in a child that was forked after "
                                           "its parent had used it");
}

Instance::~Instance() {
  // A driver is unloaded with its last instance, and NVIDIA's can be loaded only some thirty times
  // in a process. So one instance stays.
  static std::atomic<VkInstance> kept;
  VkInstance none = nullptr;
  if (handle && !kept.compare_exchange_strong(none, handle) && DestroyInstance)
    DestroyInstance(handle, nullptr);
}

Status Instance::open() {
  TENSMITH_TRY(checkProcess());
  // Drivers leave threads and exit handlers behind, so it is never closed.
  void *library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      library ? dlsym(library, "vkGetInstanceProcAddr") : nullptr);
  if (!find)
    return Status::error(TENSMITH_NOT_FOUND, "Vulkan is not installed: %s", dlerror());
  VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                .pEngineName = "Tensmith",
                                .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  if (Status status = statusOf(create(&info, nullptr, &handle), "start"); !status.ok())
    return Status::error(TENSMITH_NOT_FOUND, "%s", status.message());
#define TENSMITH_FIND(name)                                                                        \
  (name) = reinterpret_cast<PFN_vk##name>(find(handle, "vk" #name));                               \
  if (!(name))                                                                                     \
    return Status::error(TENSMITH_NOT_FOUND, "the Vulkan loader is too old to have vk" #name);
  TENSMITH_VULKAN_FUNCTIONS(TENSMITH_FIND)
#undef TENSMITH_FIND
  getMatrixProperties = find(handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");

  Array<VkPhysicalDevice> all;
  if (Status status = enumerate(all, EnumeratePhysicalDevices, handle); !status.ok())
    return status.code() == TENSMITH_OUT_OF_RESOURCES ? std::move(status) : Status();
  for (VkPhysicalDeviceType type :
       {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
        VK_PHYSICAL_DEVICE_TYPE_CPU}) {
    for (VkPhysicalDevice device : all) {
      VkPhysicalDeviceProperties properties;
      GetPhysicalDeviceProperties(device, &properties);
      if (properties.deviceType == type && properties.apiVersion >= VK_API_VERSION_1_2)
        TENSMITH_TRY(devices.append(device));
    }
  }
  return {};
}

Status Capabilities::query(const Instance &vk, VkPhysicalDevice device) {
  Array<VkExtensionProperties> offered;
  TENSMITH_TRY(enumerate(offered, vk.EnumerateDeviceExtensionProperties, device, nullptr));
  auto offers = [&](std::string_view name) {
    return std::ranges::any_of(
        offered, [&](const auto &extension) { return extension.extensionName == name; });
  };
  chain(properties, properties11);
  chain(properties, properties12);
  chain(features, features11);
  chain(features, features12);
  if (offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
    chain(properties, units);
  if (offers(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    chain(properties, subgroups);
    chain(features, sizeControl);
    TENSMITH_TRY(extensions.append(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME));
  }
  if (offers(kMatrixExtension) && vk.getMatrixProperties) {
    chain(features, matrices);
    TENSMITH_TRY(extensions.append(kMatrixExtension));
    Array<MatrixProperties> all;
    using Query = VkResult (*)(VkPhysicalDevice, uint32_t *, MatrixProperties *);
    TENSMITH_TRY(enumerate(all, reinterpret_cast<Query>(vk.getMatrixProperties), device));
    for (const MatrixProperties &matrix : all)
      if (matrix.isUsable())
        TENSMITH_TRY(matrixShapes.append(matrix.shape));
  }
  vk.GetPhysicalDeviceProperties2(device, &properties);
  vk.GetPhysicalDeviceFeatures2(device, &features);
  // All the rest is enabled, for users' shaders. These would slow the device down.
  features.features.robustBufferAccess = matrices.robustBufferAccess = VK_FALSE;
  features12.bufferDeviceAddressCaptureReplay = features11.protectedMemory = VK_FALSE;
  return {};
}

bool Capabilities::has(std::string_view feature) const {
  VkSubgroupFeatureFlags subgroup = properties11.subgroupSupportedOperations;
  const std::pair<std::string_view, uint32_t> table[] = {
      {"shaderFloat16", features12.shaderFloat16},
      {"shaderFloat64", features.features.shaderFloat64},
      {"shaderInt8", features12.shaderInt8},
      {"shaderInt16", features.features.shaderInt16},
      {"shaderInt64", features.features.shaderInt64},
      {"storageBuffer8BitAccess", features12.storageBuffer8BitAccess},
      {"storageBuffer16BitAccess", features11.storageBuffer16BitAccess},
      {"bufferDeviceAddress", features12.bufferDeviceAddress},
      {"vulkanMemoryModel", features12.vulkanMemoryModel},
      {"cooperativeMatrix", matrices.cooperativeMatrix},
      {"subgroupShuffle", subgroup & VK_SUBGROUP_FEATURE_SHUFFLE_BIT},
      {"subgroupArithmetic", subgroup & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT},
      {"subgroupBallot", subgroup & VK_SUBGROUP_FEATURE_BALLOT_BIT},
  };
  return std::ranges::any_of(table,
                             [&](const auto &row) { return row.first == feature && row.second; });
}

Message Capabilities::environment() const {
  constexpr std::pair<uint32_t, const char *> kVendors[] = {
      {0x1002, "AMD"},   {0x106b, "Apple"},  {0x13b5, "ARM"},     {0x1010, "Imagination"},
      {0x8086, "Intel"}, {0x10de, "NVIDIA"}, {0x5143, "Qualcomm"}};
  constexpr const char *kTypes[] = {"Other", "IntegratedGPU", "DiscreteGPU", "Other", "CPU"};
  const VkPhysicalDeviceProperties &device = properties.properties;
  const auto *vendor =
      std::ranges::find(kVendors, device.vendorID, &std::pair<uint32_t, const char *>::first);
  Message text;
  text.append(
      "#vk.target_env<v1.%u, r(%u), [], %s:%s, #vk.caps<maxComputeSharedMemorySize = %u, "
      "maxComputeWorkGroupInvocations = %u, subgroupFeatures = %u : i32, subgroupSize = %u",
      VK_API_VERSION_MINOR(device.apiVersion), VK_API_VERSION_PATCH(device.apiVersion),
      vendor == std::end(kVendors) ? "Unknown" : vendor->second, kTypes[device.deviceType],
      limits().maxComputeSharedMemorySize,
      std::min(limits().maxComputeWorkGroupInvocations, limits().maxComputeWorkGroupSize[0]),
      properties11.subgroupSupportedOperations, properties11.subgroupSize);
  if (units.shaderSMCount > 0)
    text.append(", shaderSMCount = %u", units.shaderSMCount);
  for (const char *feature : {"shaderFloat16", "shaderFloat64", "shaderInt64",
                              "storageBuffer8BitAccess", "storageBuffer16BitAccess"})
    if (has(feature))
      text.append(", %s = unit", feature);
  // The compiler takes only a square one, and the first is as good as any.
  auto *square = std::ranges::find_if(
      matrixShapes, [](MatrixShape shape) { return shape.rows == shape.columns; });
  if (square != matrixShapes.end() && has("vulkanMemoryModel"))
    text.append(", cooperativeMatrixPropertiesKHR = [#vk.coop_matrix_props<mSize = %u, nSize = %u, "
                "kSize = %u, "
                "aType = f16, bType = f16, cType = f32, resultType = f32, accSat = false, scope = "
                "#vk.scope<Subgroup>>]",
                square->rows, square->columns, square->depth);
  text.append(">>");
  return text;
}

} // namespace tensmith::runtime::vulkan
