#pragma once

#include "compiler/backend/Target.h"
#include "compiler/plan/Storage.h"

namespace tensmith {

struct Outlined {
  /// Its function is in no module, and is named for its kind alone.
  Kernel kernel;
  /// What the launch passes.
  Values tensors;
  /// The values of the kernel's symbols from kFirstShiftSymbol on.
  Exprs shifts;
};

/// Past any symbol of a function.
inline constexpr unsigned kFirstShiftSymbol = 1 << 30;

/// Copies a launch's ops into a kernel, with indices turned into addresses, and the fewest loops.
Outlined outline(const Launch &launch, const Storage &storage, bool bindsWholeBuffers);

} // namespace tensmith
