#pragma once

#include "compiler/backend/Target.h"

namespace tensmith::vulkan {

std::unique_ptr<Target> createVulkanTarget(std::string_view details, const CompileOptions &options);
/// The same kernels, turned from SPIR-V into Metal source.
std::unique_ptr<Target> createMetalTarget(std::string_view details, const CompileOptions &options);

} // namespace tensmith::vulkan
