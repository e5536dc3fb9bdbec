// How the runtime calls a CPU kernel.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensmith {

/// Runs tasks [begin, end) of one launch. Tasks are independent, and how they are shared out never
/// changes the result. Neighbouring tasks touch neighbouring data, so a worker does best with one
/// long run of them. `scratch` belongs to the calling worker for the whole launch. Its first
/// int64 starts as zero, so a kernel can note there what it has left for its next call.
using CpuKernel = void (*)(void *const *buffers, const int64_t *scalars, int64_t begin, int64_t end,
                           void *scratch);

/// Of scratch memory, workspaces and the constants in a module. A caller's own buffers need only be
/// aligned to their element.
inline constexpr size_t kBufferAlignment = 64;

} // namespace tensmith
