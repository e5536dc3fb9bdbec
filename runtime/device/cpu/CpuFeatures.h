// Which instructions this machine can run.
#pragma once

#include <string_view>

namespace tensmith::runtime {

/// Whether both the CPU and the operating system support `name`, in LLVM's spelling. A feature that
/// this runtime has not heard of counts as missing.
bool cpuHasFeature(std::string_view name);

} // namespace tensmith::runtime
