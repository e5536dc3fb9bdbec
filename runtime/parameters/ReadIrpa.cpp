#include "format/Irpa.h"
#include "runtime/parameters/Json.h"
#include "runtime/parameters/Readers.h"
#include "runtime/parameters/StoredTypes.h"

#include <bit>

namespace tensmith::runtime {
namespace {

using irpa::EntryType;

/// An empty range may lie anywhere.
Status slice(std::string_view segment, irpa::Range range, std::string_view &part) {
  if (range.bytes && !fitsWithin(range.offset, range.bytes, segment.size()))
    return cutOff();
  part = range.bytes ? segment.substr(range.offset, range.bytes) : "";
  return {};
}

/// A blob is free to hold anything, so one that cannot be read only leaves the type unknown.
Status readBlob(Parameters &parameters, Parameter &parameter) {
  bool isTorch = parameter.blob.starts_with(irpa::kTorchBlob);
  if (!isTorch && !parameter.blob.starts_with(irpa::kGgufBlob))
    return {};
  JsonReader json(parameter.blob.substr(parameter.blob.find(':') + 1));
  Array<char> name;
  Array<int64_t> dims;
  Status status = json.object([&](std::string_view key) {
    return key == "dtype" ? json.string(name) : key == "shape" ? json.sizes(dims) : json.skip();
  });
  const StoredType *type =
      findStoredType(isTorch ? &StoredType::torch : &StoredType::name, {name.data(), name.size()});
  if (!status.ok() || !type || bytesOf(*type, dims) != parameter.bytes)
    return {};
  parameter.type = type;
  parameter.dims = dims;
  return parameters.keep(parameter.dims);
}

class ArchiveReader {
public:
  explicit ArchiveReader(const MappedParameters &file) : file(file) {}

  Status readChain() {
    for (uint64_t start = 0;;) {
      irpa::Header header;
      if (start % irpa::kAlignment || !readAt(file.bytes, start, header) ||
          header.magic != irpa::kMagic)
        return cutOff();
      if (header.major != 0 || header.minor != 0)
        return Status::error(TENSMITH_UNSUPPORTED, "IRPA version %d.%d is not supported",
                             header.major, header.minor);
      if (header.headerBytes != sizeof header)
        return cutOff();
      TENSMITH_TRY(readLink(start, header));
      if (header.nextHeader == 0)
        return {};
      if (__builtin_add_overflow(start, header.nextHeader, &start))
        return cutOff();
    }
  }

private:
  struct ExternalFile {
    std::string_view relativePath, bytes;
  };

  Status readLink(uint64_t start, const irpa::Header &header) {
    std::string_view link = file.bytes.substr(start), table;
    TENSMITH_TRY(slice(link, header.entries, table));
    TENSMITH_TRY(slice(link, header.metadata, metadata));
    TENSMITH_TRY(slice(link, header.storage, storage));
    storageOffset = start + header.storage.offset;
    // Links that share one table could otherwise list far more entries than the file has room for.
    tableBytes += table.size();
    if (tableBytes > file.bytes.size())
      return cutOff();

    uint64_t position = 0;
    for (uint64_t n = 0; n < header.entryCount; ++n) {
      irpa::Entry entry;
      if (!readAt(table, position, entry) || entry.entryBytes < sizeof entry ||
          !fitsWithin(position, entry.entryBytes, table.size()))
        return cutOff();
      if (entry.type != EntryType::Skip)
        TENSMITH_TRY(readEntry(entry, table.substr(position, entry.entryBytes)));
      position += roundUp(entry.entryBytes, irpa::kAlignment);
    }
    return {};
  }

  Status readEntry(const irpa::Entry &entry, std::string_view bytes) {
    Parameter parameter{.scope = file.scope, .path = file.path};
    TENSMITH_TRY(slice(metadata, entry.name, parameter.name));
    TENSMITH_TRY(slice(metadata, entry.blob, parameter.blob));
    Status status = entry.type == EntryType::Splat      ? readSplat(bytes, parameter)
                    : entry.type == EntryType::Data     ? readData(bytes, parameter)
                    : entry.type == EntryType::External ? readExternal(bytes, parameter)
                                                        : Status::error(kBadFile, "unknown kind");
    TENSMITH_TRY(std::move(status).in("entry \"%.*s\"", TENSMITH_TEXT(parameter.name)));
    TENSMITH_TRY(readBlob(file.parameters, parameter));
    return file.parameters.add(parameter);
  }

  static Status readSplat(std::string_view bytes, Parameter &parameter) {
    irpa::SplatEntry splat;
    if (!readAt(bytes, 0, splat))
      return cutOff();
    if (!std::has_single_bit(splat.patternBytes) || splat.patternBytes > irpa::kMaxPatternBytes ||
        splat.bytes % splat.patternBytes)
      return Status::error(kBadFile, "a pattern of %d bytes cannot fill it", splat.patternBytes);
    parameter.isSplat = true;
    parameter.bytes = splat.bytes;
    parameter.stored = std::as_bytes(
        std::span(bytes).subspan(offsetof(irpa::SplatEntry, pattern), splat.patternBytes));
    return {};
  }

  Status readData(std::string_view bytes, Parameter &parameter) const {
    irpa::DataEntry entry;
    std::string_view data;
    if (!readAt(bytes, 0, entry))
      return cutOff();
    TENSMITH_TRY(slice(storage, entry.data, data));
    parameter.bytes = data.size();
    return file.locate(parameter, storageOffset, entry.data.offset);
  }

  Status readExternal(std::string_view bytes, Parameter &parameter) {
    irpa::ExternalEntry entry;
    if (!readAt(bytes, 0, entry))
      return cutOff();
    TENSMITH_TRY(slice(metadata, entry.path, parameter.externalPath));
    MappedParameters other{file.parameters};
    const ExternalFile *known =
        std::ranges::find(externalFiles, parameter.externalPath, &ExternalFile::relativePath);
    if (known == externalFiles.end()) {
      TENSMITH_TRY(other.openBeside(file, parameter.externalPath));
      TENSMITH_TRY(externalFiles.append({parameter.externalPath, other.bytes}));
    } else {
      other.bytes = known->bytes;
    }
    parameter.bytes = entry.data.bytes;
    return other.locate(parameter, 0, entry.data.offset)
        .in("%.*s", TENSMITH_TEXT(parameter.externalPath));
  }

  const MappedParameters &file;
  Array<ExternalFile> externalFiles;
  uint64_t tableBytes = 0;
  // Of the link at hand.
  std::string_view metadata, storage;
  uint64_t storageOffset = 0;
};

} // namespace

Status readIrpa(const MappedParameters &file) { return ArchiveReader(file).readChain(); }

} // namespace tensmith::runtime
