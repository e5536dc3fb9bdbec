// Where each format puts its index and its data.
#pragma once

#include "tools/parameters/Archive.h"

namespace tensmith::tools {

struct Layout {
  /// What comes before all data.
  std::string head;
  uint64_t fileBytes = 0;
};

// Each sets the offsets of the entries that have data, and makes Data of the kinds that its format
// lacks. `metadata` may be null. Each throws if the format cannot hold the entries.

/// Byte for byte as IREE writes it.
Layout layOutIrpa(Entries &entries, std::optional<uint64_t> alignment,
                  const runtime::FileMetadata *metadata);
Layout layOutSafetensors(Entries &entries, std::optional<uint64_t> alignment,
                         const runtime::FileMetadata *metadata);
Layout layOutGguf(Entries &entries, std::optional<uint64_t> alignment,
                  const runtime::FileMetadata *metadata);

} // namespace tensmith::tools
