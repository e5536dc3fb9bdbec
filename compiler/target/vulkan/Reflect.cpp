#include "compiler/target/vulkan/Reflect.h"

#include "compiler/base/MappedFile.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVEnums.h"

#include <spirv_cross/spirv_cross.hpp>

namespace tensmith::vulkan {
namespace {

using gpu::ShaderInterface, mlir::spirv::Capability;

constexpr std::pair<Capability, const char *> kFeatures[] = {
    {Capability::Float16, "shaderFloat16"},
    {Capability::Float64, "shaderFloat64"},
    {Capability::Int8, "shaderInt8"},
    {Capability::Int16, "shaderInt16"},
    {Capability::Int64, "shaderInt64"},
    {Capability::StorageBuffer8BitAccess, "storageBuffer8BitAccess"},
    {Capability::StorageBuffer16BitAccess, "storageBuffer16BitAccess"},
    {Capability::PhysicalStorageBufferAddresses, "bufferDeviceAddress"},
    {Capability::VulkanMemoryModel, "vulkanMemoryModel"},
    {Capability::CooperativeMatrixKHR, "cooperativeMatrix"},
    {Capability::GroupNonUniformShuffle, "subgroupShuffle"},
    {Capability::GroupNonUniformArithmetic, "subgroupArithmetic"},
    {Capability::GroupNonUniformBallot, "subgroupBallot"},
};

ShaderInterface interfaceOf(spirv_cross::Compiler &shader) {
  ShaderInterface found;
  for (uint32_t axis = 0; axis < 3; ++axis)
    found.workgroupSize.push_back(
        shader.get_execution_mode_argument(spv::ExecutionModeLocalSize, axis));
  spirv_cross::ShaderResources used =
      shader.get_shader_resources(shader.get_active_interface_variables());
  for (const spirv_cross::Resource &buffer : used.storage_buffers) {
    if (shader.get_decoration(buffer.id, spv::DecorationDescriptorSet) != 0 ||
        !shader.get_type(buffer.type_id).array.empty())
      found.unsupported = "an array of buffers, or a set other than 0";
    found.bindings[shader.get_decoration(buffer.id, spv::DecorationBinding)] |=
        !shader.get_buffer_block_flags(buffer.id).get(spv::DecorationNonWritable);
  }
  for (const spirv_cross::Resource &block : used.push_constant_buffers)
    found.constantBytes = shader.get_declared_struct_size(shader.get_type(block.base_type_id));
  if (used.uniform_buffers.size() + used.storage_images.size() + used.sampled_images.size() +
          used.separate_images.size() + used.separate_samplers.size() >
      0)
    found.unsupported = "a uniform buffer, an image or a sampler";
  if (std::ranges::count(found.workgroupSize, 0u) > 0)
    found.unsupported = "a workgroup size that is not a literal";
  return found;
}

std::map<std::string, ShaderInterface> reflect(const std::vector<uint32_t> &words) {
  spirv_cross::Compiler shader(words);
  std::map<std::string, ShaderInterface> interfaces;
  for (const spirv_cross::EntryPoint &entry : shader.get_entry_points_and_stages()) {
    if (entry.execution_model != spv::ExecutionModelGLCompute)
      continue;
    shader.set_entry_point(entry.name, entry.execution_model);
    interfaces[entry.name] = interfaceOf(shader);
  }
  return interfaces;
}

} // namespace

std::optional<gpu::UserShader> readSpirv(const std::string &path) {
  MappedFile file = mapFile(path);
  if (!file.bytes.starts_with("\3\2\x23\7"))
    return std::nullopt;
  if (file.bytes.size() % sizeof(uint32_t) != 0)
    throw CompileError(
        fmt::format("{}: its size, {} bytes, is not a multiple of 4", path, file.bytes.size()));
  gpu::UserShader shader{path};
  shader.code.spirv.resize(file.bytes.size() / sizeof(uint32_t));
  std::memcpy(shader.code.spirv.data(), file.bytes.data(), file.bytes.size());
  try {
    shader.entryPoints = reflect(shader.code.spirv);
  } catch (const std::exception &error) {
    throw CompileError(fmt::format("{}: not valid SPIR-V: {}", path, error.what()));
  }
  return shader;
}

std::vector<std::string> featuresOf(std::span<const uint32_t> words) {
  constexpr uint32_t kHeaderWords = 5, kDeclaresCapability = 2 << 16 | spv::OpCapability;
  std::vector<std::string> features;
  for (size_t n = kHeaderWords; n + 1 < words.size() && words[n] == kDeclaresCapability; n += 2)
    for (auto [capability, feature] : kFeatures)
      if (words[n + 1] == uint32_t(capability))
        features.emplace_back(feature);
  return features;
}

} // namespace tensmith::vulkan
