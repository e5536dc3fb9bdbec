// IREE's parameter archive, version 0.0. Its structures have no padding.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tensmith::irpa {

inline constexpr std::array<char, 4> kMagic = {'I', 'R', 'P', 'A'};
/// Of headers and entries.
inline constexpr uint64_t kAlignment = 16;
inline constexpr size_t kMaxPatternBytes = 16;

/// The format has no types. An entry's blob may hold one of these, and then JSON with "dtype" and
/// "shape". The first is iree-turbine's, with PyTorch's names; the second has GGUF's.
inline constexpr std::string_view kTorchBlob = "PYTORCH:", kGgufBlob = "GGUF:";

enum class EntryType : uint32_t { Skip, Splat, Data, External };

#pragma pack(push, 1)

struct Range {
  uint64_t offset = 0, bytes = 0;
};

/// Offsets count from the header.
struct Header {
  std::array<char, 4> magic = kMagic;
  uint16_t major = 0, minor = 0;
  uint64_t headerBytes = 88;
  uint64_t nextHeader = 0;
  uint64_t flags = 0;
  uint64_t entryCount = 0;
  Range entries, metadata, storage;
};

/// `name` and `blob` lie in the metadata.
struct Entry {
  uint64_t entryBytes = 0;
  EntryType type = EntryType::Skip;
  uint64_t flags = 0;
  Range name, blob;
  uint64_t alignment = 0;
};

struct SplatEntry {
  Entry entry;
  uint64_t bytes = 0;
  std::array<std::byte, kMaxPatternBytes> pattern = {};
  uint8_t patternBytes = 0;
};

struct DataEntry {
  Entry entry;
  /// In the storage.
  Range data;
};

struct ExternalEntry {
  Entry entry;
  /// A path in the metadata, and a range of that file.
  Range path, data;
};

#pragma pack(pop)

static_assert(sizeof(Header) == Header().headerBytes && sizeof(SplatEntry) == 85);

} // namespace tensmith::irpa
