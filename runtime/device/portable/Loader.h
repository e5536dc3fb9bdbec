#pragma once

#include "runtime/device/cpu/Executable.h"

namespace tensmith::runtime {

/// Verifies a variant's portable kernels, which then run from the module's own memory.
Status loadPortable(const Module &, const schema::Variant &variant,
                    std::unique_ptr<Executable> &executable);

} // namespace tensmith::runtime
