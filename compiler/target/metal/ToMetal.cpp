#include "compiler/target/metal/ToMetal.h"

#include "compiler/base/CompileError.h"

#include <spirv_cross/spirv_msl.hpp>

namespace tensmith::metal {

Source toMetal(const std::vector<uint32_t> &spirv, const std::string &entryPoint,
               uint32_t bindings) try {
  constexpr uint32_t kMostBuffers = 31;
  if (bindings >= kMostBuffers)
    throw std::runtime_error(
        fmt::format("it has {} buffers, and Metal takes {}", bindings + 1, kMostBuffers));
  spirv_cross::CompilerMSL compiler(spirv);
  compiler.set_entry_point(entryPoint, spv::ExecutionModelGLCompute);
  spirv_cross::CompilerMSL::Options options;
  // The first with 64-bit integers in buffers.
  options.set_msl_version(2, 3);
  compiler.set_msl_options(options);
  for (uint32_t n = 0; n <= bindings; ++n) {
    spirv_cross::MSLResourceBinding binding;
    binding.stage = spv::ExecutionModelGLCompute;
    binding.desc_set = n < bindings ? 0 : spirv_cross::kPushConstDescSet;
    binding.binding = n < bindings ? n : spirv_cross::kPushConstBinding;
    binding.msl_buffer = n;
    compiler.add_msl_resource_binding(binding);
  }
  std::string text = compiler.compile();
  return {text, compiler.get_cleansed_entry_point_name(entryPoint, spv::ExecutionModelGLCompute)};
} catch (const std::exception &error) {
  throw CompileError(fmt::format("cannot write kernel {} in Metal: {}", entryPoint, error.what()));
}

} // namespace tensmith::metal
