#include "format/FileHeader.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tensmith {

uint64_t checksumOf(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t checksumOf(const FileHeader &header, std::span<const std::byte> metadata) {
  auto fields = std::as_bytes(std::span(&header, 1)).first(offsetof(FileHeader, checksum));
  return checksumOf(metadata, checksumOf(fields));
}

} // namespace tensmith
