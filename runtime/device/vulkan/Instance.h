// The Vulkan loader, its functions, and what each physical device can do.
#pragma once

#include "runtime/base/Memory.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string_view>

namespace tensmith::runtime::vulkan {

// clang-format off
#define TENSMITH_VULKAN_FUNCTIONS(X)                                                               \
  X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)             \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)     \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties) X(CreateDevice)   \
  X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(CreateSemaphore) X(DestroySemaphore)         \
  X(WaitSemaphores) X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements)                \
  X(GetBufferDeviceAddress) X(AllocateMemory) X(FreeMemory) X(BindBufferMemory) X(MapMemory)       \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreateDescriptorSetLayout)                        \
  X(DestroyDescriptorSetLayout) X(CreatePipelineLayout) X(DestroyPipelineLayout)                   \
  X(CreateComputePipelines) X(DestroyPipeline) X(CreatePipelineCache) X(DestroyPipelineCache)      \
  X(GetPipelineCacheData) X(CreateDescriptorPool) X(DestroyDescriptorPool)                         \
  X(AllocateDescriptorSets) X(UpdateDescriptorSets) X(CreateCommandPool) X(DestroyCommandPool)     \
  X(AllocateCommandBuffers) X(FreeCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer)        \
  X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults) X(CmdBindPipeline)                 \
  X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdDispatch) X(CmdCopyBuffer) X(CmdFillBuffer)    \
  X(CmdUpdateBuffer) X(CmdPipelineBarrier) X(CmdResetQueryPool) X(CmdWriteTimestamp)
// clang-format on

/// `action` is what was being done: "allocate memory".
Status statusOf(VkResult result, const char *action);
/// A driver does not survive a fork, so only the first process to ask may use Vulkan.
Status checkProcess();

class Instance {
public:
  Instance() = default;
  Instance(const Instance &) = delete;
  ~Instance();

  /// TENSMITH_NOT_FOUND if there is no loader or no driver.
  Status open();

#define TENSMITH_MEMBER(name) PFN_vk##name name = nullptr;
  TENSMITH_VULKAN_FUNCTIONS(TENSMITH_MEMBER)
#undef TENSMITH_MEMBER
  /// Null if the loader is too old to know it.
  PFN_vkVoidFunction getMatrixProperties = nullptr;
  /// Best first.
  Array<VkPhysicalDevice> devices;

private:
  VkInstance handle = nullptr;
};

/// VK_KHR_cooperative_matrix, which is newer than the headers of some systems.
struct MatrixFeatures {
  VkStructureType type = static_cast<VkStructureType>(1000506000);
  void *next = nullptr;
  VkBool32 cooperativeMatrix = 0, robustBufferAccess = 0;
};
inline constexpr const char *kMatrixExtension = "VK_KHR_cooperative_matrix";

/// Of f16 operands and f32 sums, in a subgroup.
struct MatrixShape {
  uint32_t rows, columns, depth;
  bool operator==(const MatrixShape &) const = default;
};

/// Its structs are chained, so it cannot move.
struct Capabilities {
  Capabilities() = default;
  Capabilities(const Capabilities &) = delete;

  Status query(const Instance &vk, VkPhysicalDevice device);
  /// By the name that a variant lists.
  bool has(std::string_view feature) const;
  /// As `#vk.target_env` text.
  Message environment() const;
  const VkPhysicalDeviceLimits &limits() const { return properties.properties.limits; }

  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties properties11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceVulkan12Properties properties12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV units{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};

  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features features11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features features12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures sizeControl{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  MatrixFeatures matrices;

  /// Those to enable.
  Array<const char *> extensions;
  Array<MatrixShape> matrixShapes;
};

} // namespace tensmith::runtime::vulkan
