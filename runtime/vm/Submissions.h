// Calls that a context makes by itself, on a thread of its own, once their fences are reached.
#pragma once

#include "runtime/base/Memory.h"

namespace tensmith::runtime {

/// Abstract, so that a runtime without threads refers to none of it. Destroying it finishes the
/// call that is running, and fails those that have not started.
class Submissions : public Allocated {
public:
  virtual ~Submissions() = default;
  virtual bool isIdle() const = 0;
  /// Whether this is a forked child, and the thread stayed with the parent.
  virtual bool isInherited() const = 0;
};

} // namespace tensmith::runtime
