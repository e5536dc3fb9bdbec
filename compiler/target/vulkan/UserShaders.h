// A user's own SPIR-V kernels, and whether they suit the calls of them. See docs/vulkan.md.
#pragma once

#include "compiler/target/Target.h"
#include "compiler/target/vulkan/Reflect.h"

namespace tensmith::vulkan {

struct UserShader {
  std::string path;
  std::vector<uint32_t> words;
  std::map<std::string, ShaderInterface> entryPoints;
};

bool isShaderFile(const std::string &path);
/// Throws CompileError.
UserShader readShader(const std::string &path);

struct CheckedCall {
  UserLaunch launch;
  std::vector<uint32_t> workgroupSize;
  /// For each binding.
  std::vector<bool> writes;
};

/// Throws CompileError unless the shader has the call's entry point, and uses only the bindings
/// and the push constants that the call supplies.
CheckedCall checkCall(graph::CallOp call, const UserShader &shader);

} // namespace tensmith::vulkan
