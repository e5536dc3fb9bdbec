// Holds a module to the limits that its user has set.
#pragma once

#include "runtime/base/Status.h"

#include <algorithm>

namespace tensmith::runtime {

class Budget {
public:
  /// Null is for no limits.
  explicit Budget(const tensmith_limits *given = nullptr)
      : limits(given ? *given : tensmith_limits{}) {}

  /// Gives back the last call's steps and results.
  void startCall() {
    stepsLeft = limits.max_steps ? std::min(limits.max_steps, kEndless) : kEndless;
    release(std::exchange(resultBytes, 0));
  }

  uint64_t steps() const { return stepsLeft; }
  Status spend(uint64_t steps) {
    if (steps > stepsLeft) [[unlikely]]
      return outOfSteps();
    stepsLeft -= steps;
    return {};
  }

  /// Comes before an allocation.
  Status hold(uint64_t bytes);
  /// The same for memory that the caller takes over.
  Status holdResult(uint64_t bytes);
  void release(uint64_t bytes) { heldBytes -= bytes; }

  /// Whether new memory must be zeroed, so that the module cannot read what the process left there.
  bool hidesOldMemory() const { return limits.portable_only; }

  tensmith_limits limits;

private:
  /// Centuries' worth, with room for counts to run past it.
  static constexpr uint64_t kEndless = uint64_t{1} << 62;

  Status outOfSteps() const;

  uint64_t stepsLeft = 0, heldBytes = 0, resultBytes = 0;
};

} // namespace tensmith::runtime
