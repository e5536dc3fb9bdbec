// Reads IRPA, safetensors and GGUF files. They are mapped, and only their indexes are touched.
#pragma once

#include "runtime/parameters/Parameters.h"

namespace tensmith::runtime {

enum class ParameterFormat : uint8_t { Irpa, Safetensors, Gguf };

/// What a file holds besides parameters, for a tool that rewrites it.
struct FileMetadata {
  ParameterFormat format = ParameterFormat::Irpa;
  /// The JSON of safetensors' "__metadata__", or GGUF's `count` keys and values.
  std::string_view bytes;
  uint64_t count = 0;
  /// GGUF's "general.alignment".
  uint32_t alignment = 32;
};

/// Adds all of a file's parameters to `scope`, or fails and adds none. The format is recognized by
/// its content. The file may also be the JSON index of a sharded safetensors model.
Status addParameterFile(Parameters &parameters, std::string_view scope, std::string_view path,
                        FileMetadata *metadata = nullptr);

/// Whether a path in a file is one that stays in that file's folder. It is checked as text, so that
/// the symbolic links of a download cache may lead anywhere.
bool staysInFolder(std::string_view relativePath);

} // namespace tensmith::runtime
