// What a Vulkan device can do, from a triple, from `#vk.target_env` text or from this machine.
#pragma once

#include "compiler/codegen/gpu/Machine.h"

#include <string>
#include <string_view>

namespace tensmith::vulkan {

struct Environment {
  /// As a module names its target: "vulkan:ampere-unknown-linux".
  std::string name;
  gpu::Machine machine;
  bool hasInt64 = false, hasFloat64 = false;
  /// Whether a buffer takes stores of that width. Otherwise they are atomic updates of a word.
  bool hasStorage8 = false, hasStorage16 = false;
  /// False of a driver that rounds twice in a multiply-add. The math library then uses f64 for it.
  bool hasFma = true;
  /// Whether shaders can ask for IEEE infinities, NaNs and rounding.
  bool hasFloatControls = true;
};

/// `details` is what follows "vulkan:". These throw CompileError.
Environment findEnvironment(std::string_view details);
Environment environmentOfTriple(std::string_view triple);

} // namespace tensmith::vulkan
