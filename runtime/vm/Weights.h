// What a variant's `weight` instructions read: parameters, and what is prepared from them.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/module/Module.h"
#include "runtime/parameters/Parameters.h"
#include "runtime/vm/Registers.h"

namespace tensmith::runtime {

/// Once loaded it never changes, so any number of contexts may share it.
class Weights : public Allocated {
public:
  /// Both must outlive this.
  Weights(const Module &module, Device &device) : module(module), device(device) {}

  /// Finds and checks the parameters, which must outlive this too, and runs the module's function
  /// that prepares them, unless they come from a packed archive. Call it once.
  Status load(std::span<const Parameter> parameters);

  const schema::Variant &variant() const { return *chosen; }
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
  static Status place(const Parameter &parameter, size_t alignment, Array<Memory> &owner,
                      Buffer &buffer);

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
