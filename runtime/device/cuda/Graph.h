// A run of launches as a CUDA graph. It serves every later run of the same kernels: a launch whose
// buffers, sizes or grid differ is patched in place.
#pragma once

#include "runtime/device/cuda/Kernels.h"

namespace tensmith::runtime::cuda {

/// The GPU must be current, for the destructor too.
class Graph : public Allocated {
public:
  Graph(const Driver &driver, Kernels &kernels) : driver(driver), kernels(kernels) {}
  ~Graph();

  /// Call it once. Here and below, `run` is a part of `list`.
  Status build(const CommandList &list, std::span<const Command> run);
  bool hasKernelsOf(std::span<const Command> run) const;
  Status launch(const CommandList &list, std::span<const Command> run, Handle stream);

private:
  const Driver &driver;
  Kernels &kernels;
  Handle graph = nullptr, executable = nullptr;
  Array<Handle> nodes;
  /// What the nodes now hold.
  CommandList current;
};

} // namespace tensmith::runtime::cuda
