// Lays out a module's constants, each distinct content once.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "format/Module_generated.h"

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

namespace tensmith::package {

class WeightsSection {
public:
  /// Returns the ordinal of a constant of `bytes` that is `stored`, repeated as often as needed.
  /// `stored` is borrowed until `write` has run.
  uint32_t add(std::span<const std::byte> stored, uint64_t bytes);

  const std::vector<schema::Constant> &constants() const { return table; }
  uint64_t sizeBytes() const { return end; }

  void write(const ByteSink &sink) const;

private:
  struct Blob {
    std::span<const std::byte> data;
    uint64_t offset;
    uint64_t checksum;
  };

  size_t findOrAddBlob(std::span<const std::byte> data);

  std::vector<Blob> blobs;
  /// Saves reading a blob again for each further use of it.
  std::map<std::pair<const std::byte *, size_t>, size_t> blobByAddress;
  std::unordered_multimap<uint64_t, size_t> blobsByChecksum;
  std::map<std::pair<size_t, uint64_t>, uint32_t> ordinalByBlobAndSize;
  std::vector<schema::Constant> table;
  uint64_t end = 0;
};

} // namespace tensmith::package
