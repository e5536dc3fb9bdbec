// The one symbol that a static object exports.
#pragma once

#include "format/KernelAbi.h"

/// Each field is as wide as the target's pointers.
struct tensmith_static_module {
  /// A whole module, aligned to kBufferAlignment.
  const std::byte *data;
  size_t bytes;
  /// By variant, and then by the kernel's ordinal.
  const tensmith::CpuKernel *const *kernels;
};
