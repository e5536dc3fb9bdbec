// A variant's kernels, checked against a GPU and loaded on it, and their arguments.
#pragma once

#include "runtime/device/GpuQueue.h"
#include "runtime/device/cuda/Gpu.h"

namespace tensmith::runtime::cuda {

/// Verifies the executable. TENSMITH_UNSUPPORTED says why it is not for this GPU.
Status checkKernels(const schema::Variant &variant, const Gpu &gpu);

struct Kernel {
  const schema::EntryPoint *entry;
  Handle function;
  /// For a persistent kernel, how many workgroups the GPU runs at once.
  int64_t mostGroups;
};

/// The GPU must be current for all of this but the destructor.
class Kernels {
public:
  Kernels(const Gpu &gpu, const schema::Variant &variant);
  ~Kernels();

  /// Of a variant that has passed `checkKernels`.
  Status load(const schema::Shaders &shaders);
  const Kernel &operator[](size_t ordinal) const { return table[ordinal]; }

  /// The arguments last until the next call.
  Status describe(const CommandList &list, const Command &launch, KernelNode &node);

private:
  Status addKernel(const schema::EntryPoint &entry);
  Status encode(const schema::TensorMap &map, Address buffer, const uint32_t *layout,
                TensorMap &encoded) const;

  const Gpu &gpu;
  const Driver &driver;
  bool isOwnGeneration;
  Array<Handle> modules;
  Array<Kernel> table;
  Array<TensorMap> maps;
  Array<void *> arguments;
};

} // namespace tensmith::runtime::cuda
