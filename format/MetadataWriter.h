// Serializes all of a module but its weights.
#pragma once

#include "format/Module_generated.h"

#include <cstddef>
#include <vector>

namespace tensmith {

/// The file's header and metadata. A weights section of `weightsBytes` must follow at once.
std::vector<std::byte> writeMetadata(const schema::ModuleT &module, uint64_t weightsBytes);

} // namespace tensmith
