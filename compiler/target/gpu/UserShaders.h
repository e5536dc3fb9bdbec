// A user's own GPU kernels, and whether they suit the calls of them. See docs/vulkan.md.
#pragma once

#include "compiler/backend/Target.h"
#include "format/Shaders_generated.h"

namespace tensmith::gpu {

/// Of an entry point.
struct ShaderInterface {
  /// Empty if the shader leaves it to the program.
  std::vector<uint32_t> workgroupSize;
  /// For each buffer that it uses, whether it may write there.
  std::map<uint32_t, bool> bindings;
  size_t constantBytes = 0;
  /// Whether its constants follow its buffers in one list, so that it must take every buffer.
  bool isPositional = false;
  /// Something that it uses and that a launch cannot supply, if there is any.
  std::string unsupported;
};

struct UserShader {
  std::string path;
  schema::ShaderT code;
  std::map<std::string, ShaderInterface> entryPoints;
};

struct CheckedCall {
  UserLaunch launch;
  std::vector<uint32_t> workgroupSize;
  /// For each binding.
  std::vector<bool> writes;
};

/// Throws CompileError unless the shader has the call's entry point, and uses only the bindings
/// and the push constants that the call supplies.
CheckedCall checkCall(graph::CallOp call, const UserShader &shader);

} // namespace tensmith::gpu
