// A variant's kernels once they are in this process, and the loaders that bring them there.
#pragma once

#include "runtime/device/cpu/Workers.h"

namespace tensmith::runtime {

/// It belongs to one context.
class Executable : public Allocated {
public:
  virtual ~Executable() = default;
  /// Returns when the launch has finished.
  virtual Status launch(const Launch &launch, Workers &workers) = 0;
};

/// TENSMITH_UNSUPPORTED if this runtime lacks the variant's loader, or the code is another
/// architecture's.
Status checkLoadable(const schema::Variant &variant);
/// Of a variant that has passed that check.
Status loadExecutable(const Module &module, const schema::Variant &variant,
                      std::unique_ptr<Executable> &executable);

} // namespace tensmith::runtime
