// What a SPIR-V module says of itself.
#pragma once

#include "compiler/target/gpu/UserShaders.h"

namespace tensmith::vulkan {

/// Nothing if the file is not SPIR-V. Throws CompileError if it is malformed.
std::optional<gpu::UserShader> readSpirv(const std::string &path);

/// The device features that the module's capabilities stand for, by Vulkan's names.
std::vector<std::string> featuresOf(std::span<const uint32_t> words);

} // namespace tensmith::vulkan
