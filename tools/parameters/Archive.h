// Parameter files as the tools read and write them.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "runtime/parameters/ParameterFile.h"
#include "tools/parameters/StoredValues.h"
#include "tools/support/OutputFile.h"

#include <memory>

namespace tensmith::tools {

using runtime::ParameterFormat;

struct Entry {
  enum Kind : uint8_t { Data, Splat, External };

  std::string scope, name;
  Kind kind = Data;
  uint64_t bytes = 0;
  /// All of `bytes`, or a pattern that fills them. It lasts as long as `owner`.
  std::span<const std::byte> stored;
  std::shared_ptr<const void> owner;
  /// Its element is null if the type is not known.
  StoredShape shape;
  /// These two are for IRPA alone.
  std::string blob, externalPath;
  /// Where the data starts in its file.
  uint64_t offset = 0;
};
using Entries = std::vector<Entry>;

/// Parses "[SCOPE=]FILE". A scope has no slash.
ParameterFile parseParameterFile(std::string_view text);

/// The entries of some files, which stay mapped for as long as any of them lives.
struct Contents {
  explicit Contents(std::span<const ParameterFile> files);

  Entries entries;
  /// Of each file.
  std::vector<runtime::FileMetadata> metadata;
  std::shared_ptr<runtime::Parameters> owner = std::make_shared<runtime::Parameters>();
};

/// Gives an entry a blob with its type, if that is known and it has none.
void recordType(Entry &entry);

/// Prints IREE's table of one scope's entries.
void printIndex(std::string_view scope, std::span<const Entry> entries, bool withTypes = false);

/// Streams an entry's contents. `onProgress` is told how many more bytes have been written.
void writeContents(OutputFile &file, const Entry &entry,
                   const std::function<void(uint64_t)> &onProgress = {});

/// A parameter file that appears whole or not at all. Its extension picks the format: IRPA unless
/// it is .safetensors or .gguf.
class ArchiveWriter {
public:
  explicit ArchiveWriter(const std::string &path);

  /// Checks all of `entries`, and only then writes them. Sets their offsets and kinds to what the
  /// file has. Of `metadata`, the first that is of this format is carried over.
  void write(Entries &entries, std::optional<uint64_t> alignment = {},
             std::span<const runtime::FileMetadata> metadata = {});
  void commit() { file.commit(); }

private:
  std::string path;
  ParameterFormat fileFormat;
  OutputFile file;
};

} // namespace tensmith::tools
