// What a SPIR-V module says of itself.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tensmith::vulkan {

/// Of a compute entry point.
struct ShaderInterface {
  std::vector<uint32_t> workgroupSize;
  /// For each storage buffer of set 0 that it uses, whether it may write there.
  std::map<uint32_t, bool> bindings;
  size_t constantBytes = 0;
  /// Something that it uses and that a launch cannot supply, if there is any.
  std::string unsupported;
};

/// By name. Throws std::runtime_error if the module is malformed.
std::map<std::string, ShaderInterface> reflect(const std::vector<uint32_t> &words);

/// The device features that the module's capabilities stand for, by Vulkan's names.
std::vector<std::string> featuresOf(std::span<const uint32_t> words);

} // namespace tensmith::vulkan
