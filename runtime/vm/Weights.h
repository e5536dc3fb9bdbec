// What a variant's `weight` instructions read: parameters, and what is prepared from them.
#pragma once

#include "runtime/base/Memory.h"
#include "runtime/device/Device.h"
#include "runtime/module/Module.h"
#include "runtime/parameters/Parameters.h"

namespace tensmith::runtime {

/// Once loaded it never changes, so any number of contexts may share it.
class Weights : public Allocated {
public:
  /// The module and the device must outlive this.
  Weights(const Module &module, Device &device, const tensmith_limits *limits = nullptr)
      : module(module), device(device), budget(limits) {}

  /// Finds and checks the parameters, which must outlive this too, and runs the module's function
  /// that prepares them, unless they come from a packed archive. Call it once.
  Status load(std::span<const Parameter> parameters);

  const schema::Variant &variant() const { return *chosen; }
  const tensmith_limits &limits() const { return budget.limits; }
  /// By ordinal. Those that only serve to prepare others are empty.
  std::span<const Buffer> buffers() const { return table; }
  /// What a packed archive calls a weight.
  Message packedName(size_t ordinal) const;

  const Module &module;
  Device &device;

private:
  struct Free {
    void operator()(void *memory) const { freeMemory(memory); }
  };
  using Memory = std::unique_ptr<void, Free>;

  bool isPacked(const ParameterIndex &index) const;
  Status checkFixed(const ParameterIndex &index) const;
  Status findPacked(const ParameterIndex &index);
  Status findParameters(const ParameterIndex &index, Array<Memory> &temporaries);
  Status allocatePrepared();
  Status place(const Parameter &parameter, size_t alignment, Array<Memory> &owner, Buffer &buffer);

  Budget budget;
  const schema::Variant *chosen = nullptr;
  Array<Buffer> table;
  Array<Memory> memory;
};

/// Fills `target` with `pattern`, over and over.
void fillWithPattern(std::span<std::byte> target, std::span<const std::byte> pattern);

} // namespace tensmith::runtime

struct tensmith_weights : tensmith::runtime::Weights {
  using Weights::Weights;
};
