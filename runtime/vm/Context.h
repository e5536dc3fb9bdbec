// One variant of a module, ready to run on a device, and all the state of its calls.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/module/Module.h"
#include "runtime/vm/Arguments.h"
#include "runtime/vm/Imports.h"
#include "runtime/vm/Staging.h"
#include "runtime/vm/Submissions.h"

namespace tensmith::runtime {

class Context : public Allocated {
public:
  struct Frame : Registers {
    /// The most that its registers have taken.
    size_t heldBytes = 0;
  };

  /// `module` must outlive this.
  explicit Context(const Module &module) : module(module) {}
  /// A submitted call may be using the other members.
  ~Context() { submissions.reset(); }

  /// Loads the first variant that `device` can run, and resolves its imports. Call it once.
  Status initialize(Device &device, std::span<const tensmith_import> given = {});

  /// Before `initialize` or `open`. Null is for none.
  void setLimits(const tensmith_limits *limits) { budget = Budget(limits); }

  /// For a module with parameters, before `initialize`. `table` must outlive this.
  void setWeights(std::span<const Buffer> table) { weights = table; }

  /// In place of `initialize`, for a context that only prepares weights: `open` loads the variant,
  /// and `prepare` fills those of `table` that are not parameters.
  Status open(Device &device);
  Status prepare(std::span<const Buffer> table);

  const schema::Variant &variant() const { return *chosen; }

  bool isInherited() const {
    return (owner && owner->isInherited()) || (submissions && submissions->isInherited());
  }

  void setProfiler(tensmith_profiler callback, void *user) {
    profiler = callback;
    profilerUser = user;
  }

  Status invoke(const Signature &signature, std::span<const tensmith_tensor> inputs,
                std::span<tensmith_output> outputs);
  /// The same, for the thread of `submissions`.
  Status invokeSubmitted(const Signature &signature, std::span<const tensmith_tensor> inputs,
                         std::span<tensmith_output> outputs);
  /// For a call that will not be made. Other ranks would take the next one for it, so their job
  /// ends.
  Status refuse(Status cause);

  /// Null until a call is submitted.
  std::unique_ptr<Submissions> submissions;

private:
  friend class Interpreter;

  Status run(uint32_t function);
  Status getConstant(uint32_t ordinal, Buffer &buffer);
  Status getWeight(uint32_t ordinal, Buffer &buffer);

  const Module &module;
  Budget budget;
  const schema::Variant *chosen = nullptr;
  /// By constant ordinal. A splat is filled in when it is first used.
  Array<Array<std::byte>> splats;
  const Device *owner = nullptr;
  std::unique_ptr<Queue> queue;
  Imports imports;
  bool isInCall = false;
  std::span<const Buffer> weights;
  bool isPreparing = false;
  /// Where the device has each constant and each weight, once it has been used.
  Array<Buffer> placedConstants, placedWeights;
  Workspaces workspaces;
  Staging staging;
  tensmith_profiler profiler = nullptr;
  void *profilerUser = nullptr;

  // The rest is kept only so that the next call need not allocate it again.
  Arguments arguments;
  /// By depth of call.
  Array<Frame> frames;
  /// Arguments on their way to a function, or results on their way back.
  Registers passed;
  /// The operands of the launch or result at hand.
  Array<void *> pointers;
  Array<Buffer> views;
  Array<int64_t> scalars;
};

} // namespace tensmith::runtime

struct tensmith_context : tensmith::runtime::Context {
  using Context::Context;
};
