// What the readers of the three formats share.
#pragma once

#include "runtime/parameters/ParameterFile.h"

#include <cstring>

namespace tensmith::runtime {

inline constexpr tensmith_code kBadFile = TENSMITH_INVALID_ARGUMENT;

/// A file that stays mapped for as long as `parameters` lives.
struct MappedParameters {
  Parameters &parameters;
  std::string_view scope, path, bytes;

  Status open(std::string_view filePath);
  /// Opens a file that `other` names.
  Status openBeside(const MappedParameters &other, std::string_view relativePath);

  /// Points `parameter` at its `bytes`, `offset` bytes after `base`.
  Status locate(Parameter &parameter, uint64_t base, uint64_t offset) const;
};

/// Copies the `T` at `offset`, if it is all there.
template <typename T>
bool readAt(std::string_view bytes, uint64_t offset, T &value) {
  if (!fitsWithin(offset, sizeof value, bytes.size()))
    return false;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return true;
}

Status cutOff();

Status readIrpa(const MappedParameters &file);
Status readGguf(const MappedParameters &file, FileMetadata &metadata);
bool isSafetensors(std::string_view bytes);
Status readSafetensors(const MappedParameters &file, FileMetadata &metadata);
Status readShardIndex(const MappedParameters &file, FileMetadata &metadata);

} // namespace tensmith::runtime
