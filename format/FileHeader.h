// The first bytes of a .tsm file. The metadata follows at once, then the weights.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tensmith {

static_assert(std::endian::native == std::endian::little, "modules are read in place");

/// As in PNG, a transfer that changes line ends or drops the high bit changes the magic too.
inline constexpr std::array<char, 8> kModuleMagic = {'\x89', 'T', 'S', 'M', '\r', '\n', 26, '\n'};
inline constexpr uint64_t kFormatVersion = 1;

struct FileHeader {
  std::array<char, 8> magic = kModuleMagic;
  /// The oldest version of the format whose runtimes understand this file.
  uint64_t version = kFormatVersion;
  /// The FlatBuffer, and zeros up to a multiple of kBufferAlignment.
  uint64_t metadataBytes = 0;
  uint64_t weightsBytes = 0;
  std::array<uint64_t, 3> reserved = {};
  uint64_t checksum = 0;
};
static_assert(sizeof(FileHeader) == 64);

/// XXH3, 64 bits.
uint64_t checksumOf(std::span<const std::byte> bytes, uint64_t seed = 0);

/// What FileHeader::checksum must hold. It covers the fields before it, and the metadata.
uint64_t checksumOf(const FileHeader &header, std::span<const std::byte> metadata);

} // namespace tensmith
