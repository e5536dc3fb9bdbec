// How much memory the runtime's own tables take. The compiler asks, to size an arena.
#pragma once

#include "format/Module_generated.h"

namespace tensmith::runtime {

/// At least what an Arena loses to a static module, a CPU device, one context of `variant` and an
/// error, in any sequence of calls and on any machine. Tensors and scratch memory are not counted.
uint64_t bookkeepingBytes(const schema::Module &module, const schema::Variant &variant);

} // namespace tensmith::runtime
