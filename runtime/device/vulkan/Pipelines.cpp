#include "runtime/device/vulkan/Pipelines.h"

#include "format/FileHeader.h"
#include "format/ShaderAbi.h"
#include "runtime/base/Mapping.h"
#include "runtime/device/GpuQueue.h"

#include <cstdio>
#include <cstring>
#include <span>
#include <unistd.h>

namespace tensmith::runtime::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;

uint32_t pushedBytesOf(const schema::EntryPoint &entry) {
  return 4 * entry.constant_count() + (entry.is_indirect() ? sizeof(VkDeviceAddress) : 0);
}

bool isWellFormed(const schema::Shader &shader, const schema::EntryPoint &entry) {
  return flatbuffers::VectorLength(shader.spirv()) > kHeaderWords &&
         (!entry.matrix_shape() || entry.matrix_shape()->size() == 3);
}

/// Whether a pipeline can ask for the size.
bool canChoose(uint32_t size, const Capabilities &device) {
  return device.sizeControl.subgroupSizeControl &&
         (device.subgroups.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
         size >= device.subgroups.minSubgroupSize && size <= device.subgroups.maxSubgroupSize;
}

Status checkLimits(const schema::EntryPoint &entry, const Capabilities &device) {
  const VkPhysicalDeviceLimits &limits = device.limits();
  const auto &size = *entry.workgroup_size();
  struct Limit {
    const char *name;
    uint64_t needed, most;
  };
  const Limit table[] = {
      {"maxComputeWorkGroupInvocations", uint64_t{size[0]} * size[1] * size[2],
       limits.maxComputeWorkGroupInvocations},
      {"maxComputeWorkGroupSize[0]", size[0], limits.maxComputeWorkGroupSize[0]},
      {"maxComputeWorkGroupSize[1]", size[1], limits.maxComputeWorkGroupSize[1]},
      {"maxComputeWorkGroupSize[2]", size[2], limits.maxComputeWorkGroupSize[2]},
      {"maxComputeSharedMemorySize", entry.shared_bytes(), limits.maxComputeSharedMemorySize},
      {"maxPushConstantsSize", pushedBytesOf(entry), limits.maxPushConstantsSize},
      {"maxPerStageDescriptorStorageBuffers", entry.is_indirect() ? 0 : entry.writes()->size(),
       limits.maxPerStageDescriptorStorageBuffers},
  };
  for (const Limit &limit : table)
    if (limit.needed > limit.most)
      return Status::error(TENSMITH_UNSUPPORTED, "needs a %s of %zu, and the device's is %zu",
                           limit.name, size_t(limit.needed), size_t(limit.most));
  if (uint32_t wanted = entry.subgroup_size();
      wanted != 0 && wanted != device.properties11.subgroupSize && !canChoose(wanted, device))
    return Status::error(TENSMITH_UNSUPPORTED, "needs subgroups of %u, and the device's have %u",
                         wanted, device.properties11.subgroupSize);
  if (const auto *shape = entry.matrix_shape();
      shape && std::ranges::count(device.matrixShapes,
                                  MatrixShape{(*shape)[0], (*shape)[1], (*shape)[2]}) == 0)
    return Status::error(TENSMITH_UNSUPPORTED, "needs %ux%ux%u cooperative matrices", (*shape)[0],
                         (*shape)[1], (*shape)[2]);
  return {};
}

/// Whether an instruction is not a request for IEEE behaviour that the device cannot grant. Without
/// one, a shader still runs, as well as that device can.
bool isGranted(std::span<const uint32_t> instruction,
               const VkPhysicalDeviceVulkan12Properties &device) {
  constexpr uint32_t kExecutionMode = 4 << 16 | 16, kCapability = 2 << 16 | 17;
  struct Control {
    uint32_t mode, capability;
    /// For 16, 32 and 64 bits.
    VkBool32 has[3];
  };
  const Control controls[] = {
      {4459,
       4464,
       {device.shaderDenormPreserveFloat16, device.shaderDenormPreserveFloat32,
        device.shaderDenormPreserveFloat64}},
      {4461,
       4466,
       {device.shaderSignedZeroInfNanPreserveFloat16, device.shaderSignedZeroInfNanPreserveFloat32,
        device.shaderSignedZeroInfNanPreserveFloat64}},
      {4462,
       4467,
       {device.shaderRoundingModeRTEFloat16, device.shaderRoundingModeRTEFloat32,
        device.shaderRoundingModeRTEFloat64}},
  };
  for (const auto &[mode, capability, has] : controls) {
    if (instruction[0] == kExecutionMode && instruction[2] == mode)
      return has[std::min(instruction[3] / 32, 2u)];
    if (instruction[0] == kCapability && instruction[1] == capability)
      return has[0] || has[1] || has[2];
  }
  return true;
}

Status adapt(std::span<const uint32_t> words, const Capabilities &device,
             Array<uint32_t> &adapted) {
  for (size_t length = kHeaderWords; !words.empty(); length = words.empty() ? 0 : words[0] >> 16) {
    if (length == 0 || length > words.size())
      return Status::error(TENSMITH_INVALID_MODULE, "its SPIR-V is malformed");
    if (isGranted(words.first(length), device.properties12))
      for (uint32_t word : words.first(length))
        TENSMITH_TRY(adapted.append(word));
    words = words.subspan(length);
  }
  return {};
}

} // namespace

Status checkShaders(const schema::Variant &variant, const Capabilities &capabilities) {
  for (const flatbuffers::String *feature : *variant.features())
    if (!capabilities.has(feature->string_view()))
      return Status::error(TENSMITH_UNSUPPORTED, "needs the Vulkan feature %s, which %s lacks",
                           feature->c_str(), capabilities.properties.properties.deviceName);
  const schema::Shaders *all = nullptr;
  TENSMITH_TRY(findShaders(variant, isWellFormed, all));
  for (const schema::EntryPoint *entry : *all->entry_points())
    TENSMITH_TRY(checkLimits(*entry, capabilities));
  return {};
}

PipelineCache::~PipelineCache() {
  if (handle)
    gpu.vk.DestroyPipelineCache(gpu.device, handle, nullptr);
}

// A driver refuses another's data, but trusts its own, so the file starts with a checksum.
Status PipelineCache::open() {
  VkPipelineCacheCreateInfo info{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  Mapping file;
  const char *path = environmentVariable("TENSMITH_PIPELINE_CACHE");
  if (uint64_t checksum = 0;
      path && file.mapFile(path).ok() && file.bytes().size() > sizeof checksum) {
    std::span data = file.bytes().subspan(sizeof checksum);
    std::memcpy(&checksum, file.bytes().data(), sizeof checksum);
    if (checksum == checksumOf(data))
      info = {info.sType, nullptr, 0, savedBytes = data.size(), data.data()};
  }
  return statusOf(gpu.vk.CreatePipelineCache(gpu.device, &info, nullptr, &handle),
                  "create a pipeline cache");
}

void PipelineCache::save() {
  const char *path = environmentVariable("TENSMITH_PIPELINE_CACHE");
  std::scoped_lock lock(mutex);
  size_t bytes = 0;
  Array<std::byte> data;
  if (!path || gpu.vk.GetPipelineCacheData(gpu.device, handle, &bytes, nullptr) != VK_SUCCESS ||
      bytes == savedBytes || !data.reserve(bytes).ok() ||
      gpu.vk.GetPipelineCacheData(gpu.device, handle, &bytes, data.data()) != VK_SUCCESS)
    return;
  uint64_t checksum = checksumOf({data.data(), bytes});
  Message draft;
  draft.append("%s.%d", path, getpid());
  std::FILE *file = std::fopen(draft.str(), "wbx");
  if (!file)
    return;
  bool isWritten = std::fwrite(&checksum, sizeof checksum, 1, file) == 1 &&
                   std::fwrite(data.data(), bytes, 1, file) == 1;
  if (std::fclose(file) == 0 && isWritten && std::rename(draft.str(), path) == 0)
    savedBytes = bytes;
  else
    std::remove(draft.str());
}

Pipelines::~Pipelines() {
  for (const Pipeline &pipeline : table) {
    gpu.vk.DestroyPipeline(gpu.device, pipeline.handle, nullptr);
    gpu.vk.DestroyPipelineLayout(gpu.device, pipeline.layout, nullptr);
    gpu.vk.DestroyDescriptorSetLayout(gpu.device, pipeline.bindings, nullptr);
  }
}

Status Pipelines::createLayout(Pipeline &pipeline) {
  const schema::EntryPoint &entry = *pipeline.entry;
  Array<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t n = 0; n < entry.writes()->size() && !entry.is_indirect(); ++n)
    TENSMITH_TRY(
        bindings.append({n, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT}));
  VkDescriptorSetLayoutCreateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr,
                                      0, uint32_t(bindings.size()), bindings.data()};
  TENSMITH_TRY(
      statusOf(gpu.vk.CreateDescriptorSetLayout(gpu.device, &set, nullptr, &pipeline.bindings),
               "create a layout"));
  VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, pushedBytesOf(entry)};
  VkPipelineLayoutCreateInfo info{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                  nullptr,
                                  0,
                                  1,
                                  &pipeline.bindings,
                                  pushed.size > 0,
                                  &pushed};
  return statusOf(gpu.vk.CreatePipelineLayout(gpu.device, &info, nullptr, &pipeline.layout),
                  "create a layout");
}

Status Pipelines::compile(const schema::Shader &shader, VkPipelineCache cache, Pipeline &pipeline) {
  const Capabilities &device = gpu.capabilities;
  const schema::EntryPoint &entry = *pipeline.entry;
  TENSMITH_TRY(createLayout(pipeline));
  Array<uint32_t> words;
  TENSMITH_TRY(adapt({shader.spirv()->data(), shader.spirv()->size()}, device, words));
  VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                4 * words.size(), words.data()};
  VkShaderModule module = nullptr;
  TENSMITH_TRY(
      statusOf(gpu.vk.CreateShaderModule(gpu.device, &code, nullptr, &module), "load a shader"));

  // A CPU divides exactly.
  VkBool32 refines = device.properties.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
  VkSpecializationMapEntry constant{kRefinesConstant, 0, sizeof refines};
  VkSpecializationInfo constants{1, &constant, sizeof refines, &refines};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      entry.subgroup_size()};
  bool setsSize = canChoose(entry.subgroup_size(), device);
  VkPipelineShaderStageCreateFlags flags =
      setsSize && device.sizeControl.computeFullSubgroups
          ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
          : 0;
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, setsSize ? &size : nullptr,
                flags, VK_SHADER_STAGE_COMPUTE_BIT, module, entry.function()->c_str(),
                entry.has_grid() ? nullptr : &constants},
      .layout = pipeline.layout};
  VkResult result =
      gpu.vk.CreateComputePipelines(gpu.device, cache, 1, &info, nullptr, &pipeline.handle);
  gpu.vk.DestroyShaderModule(gpu.device, module, nullptr);
  return statusOf(result, "compile a shader");
}

Status Pipelines::create(const schema::Variant &variant, PipelineCache &cache) {
  const schema::Shaders &all = *schema::GetShaders(variant.executable()->data());
  TENSMITH_TRY(table.resize(all.entry_points()->size()));
  for (uint32_t n = 0; n < table.size(); ++n) {
    table[n].entry = all.entry_points()->Get(n);
    TENSMITH_TRY(compile(*all.shaders()->Get(table[n].entry->shader()), cache.handle, table[n])
                     .in("kernel %s", variant.kernels()->Get(n)->c_str()));
  }
  cache.save();
  return {};
}

} // namespace tensmith::runtime::vulkan
