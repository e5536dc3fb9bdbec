// `tensmith params`: makes, changes and lists parameter files.
#pragma once

#include "tools/session/Session.h"

#include <optional>

namespace tensmith::tools {

struct ArchiveOptions {
  std::string path;
  std::optional<uint64_t> alignment;
  /// Leaves out the listing of what was written.
  bool quiet = false;
};

struct CreateOptions {
  ArchiveOptions output;
  std::vector<std::string> splats, data, externals;
  /// Keeps the entries that the file has.
  bool append = false;
};

struct ConvertOptions {
  std::vector<ParameterFile> inputs;
  ArchiveOptions output;
  std::vector<std::string> excludes, renames, splats;
  bool strip = false;
  /// Passes over a name that no parameter has, and records no types in an IRPA file.
  bool likeIree = false;
};

struct DumpOptions {
  std::vector<ParameterFile> inputs;
  std::vector<std::string> extracts;
  bool types = false;
};

struct PackOptions {
  SessionOptions session;
  ArchiveOptions output;
};

void createParameters(const CreateOptions &options);
void convertParameters(const ConvertOptions &options);
void dumpParameters(const DumpOptions &options);
/// Writes a module's weights as its kernels read them, so that later loads only map the file.
void packParameters(const PackOptions &options);

} // namespace tensmith::tools
