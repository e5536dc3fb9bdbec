// NVIDIA's chips, by their compute capabilities.
#pragma once

#include "compiler/codegen/gpu/Machine.h"

#include <string>

namespace tensmith::cuda {

struct Chip {
  /// 90 for sm_90.
  int capability;
  /// What the PTX is for, such as `sm_80` or `sm_90a`, and its version, such as 70.
  std::string ptxTarget;
  int ptxVersion;
  gpu::Machine machine;

  bool startsEarly() const { return capability >= 90; }
};

/// `details` is `sm_NN`, a product's name, or nothing for this machine's GPU. Throws CompileError.
Chip findChip(std::string_view details);

} // namespace tensmith::cuda
