#include "tools/parameters/Archive.h"

#include "format/Irpa.h"
#include "runtime/vm/Weights.h"
#include "tools/parameters/Layouts.h"
#include "tools/support/Error.h"
#include "tools/support/ProgressLine.h"
#include "tools/support/Text.h"

#include <fmt/format.h>

#include <bit>
#include <set>

namespace tensmith::tools {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

ParameterFormat formatOf(const std::string &path) {
  std::string name = lowercase(path);
  if (name.ends_with(".safetensors"))
    return ParameterFormat::Safetensors;
  return name.ends_with(".gguf") ? ParameterFormat::Gguf : ParameterFormat::Irpa;
}

bool isZeros(const Entry &entry) {
  return entry.stored.size() < entry.bytes &&
         std::ranges::count(entry.stored, std::byte{0}) == std::ssize(entry.stored);
}

void checkEntries(const Entries &entries, std::optional<uint64_t> alignment) {
  constexpr uint64_t kWidest = 1 << 30;
  if (alignment && (!std::has_single_bit(*alignment) || *alignment > kWidest))
    fail("the alignment must be a power of two from 1 to {}, got {}", kWidest, *alignment);
  std::set<std::string_view> names;
  for (const Entry &entry : entries)
    if (!names.insert(entry.name).second)
      fail("two parameters are named {}", quote(entry.name));
}

} // namespace

ParameterFile parseParameterFile(std::string_view text) {
  text = trim(text);
  size_t equals = text.find('=');
  // A folder may be named like "rate=0.1".
  if (equals == text.npos || text.find('/') < equals)
    return {"", std::string(text)};
  return {std::string(trim(text.substr(0, equals))), std::string(trim(text.substr(equals + 1)))};
}

Contents::Contents(std::span<const ParameterFile> files) {
  for (const ParameterFile &file : files)
    if (runtime::Status status =
            addParameterFile(*owner, file.scope, file.path, &metadata.emplace_back());
        !status.ok())
      throw Error(status.message());
  for (const runtime::Parameter &found : owner->all())
    entries.push_back({.scope = std::string(found.scope),
                       .name = std::string(found.name),
                       .kind = found.isSplat                ? Entry::Splat
                               : found.externalPath.empty() ? Entry::Data
                                                            : Entry::External,
                       .bytes = found.bytes,
                       .stored = found.stored,
                       .owner = owner,
                       .shape = {found.type, {found.dims.begin(), found.dims.end()}},
                       .blob = std::string(found.blob),
                       .externalPath = std::string(found.externalPath),
                       .offset = found.offset});
}

void recordType(Entry &entry) {
  const StoredType *type = entry.shape.element;
  if (!type || !entry.blob.empty())
    return;
  bool isTorch = *type->torch;
  entry.blob = fmt::format(R"({}{{"type": "Tensor", "dtype": "{}", "shape": [{}]}})",
                           isTorch ? irpa::kTorchBlob : irpa::kGgufBlob,
                           isTorch ? type->torch : type->name, fmt::join(entry.shape.dims, ", "));
}

void printIndex(std::string_view scope, std::span<const Entry> entries, bool withTypes) {
  uint64_t total = 0;
  for (const Entry &entry : entries)
    total += entry.bytes;
  fmt::print("//==={:-<110}===//\n", "");
  fmt::print("// Parameter scope {} ({} entries, {} total bytes)\n",
             scope.empty() ? "<global>" : fmt::format("`{}`", scope), entries.size(), total);
  fmt::print("//==={0:-<12}+{0:-<18}+{0:-<18}+{0:-<59}===//\n", "");
  fmt::print("//{:>14} | {:>16} | {:>16} | Key\n", "Start", "End", "Length");
  fmt::print("//{0:-<15}+{0:-<18}+{0:-<18}+{0:-<62}//\n", "");
  for (const Entry &entry : entries) {
    auto position = [&](uint64_t offset) {
      return entry.kind == Entry::Splat ? "-" : std::to_string(offset);
    };
    fmt::print("{:>16} | {:>16} | {:>16} | `{}`{}{}\n", position(entry.offset),
               position(entry.offset + entry.bytes), entry.bytes, entry.name,
               withTypes && entry.shape.element ? " " + formatType(entry.shape) : "",
               entry.kind == Entry::External ? " in " + entry.externalPath : "");
  }
  fmt::print("\n");
}

void writeContents(OutputFile &file, const Entry &entry,
                   const std::function<void(uint64_t)> &onProgress) {
  if (isZeros(entry))
    return file.writeZeros(entry.bytes);
  file.requireRoom(entry.bytes);
  std::vector<std::byte> repeated;
  uint64_t step = 64 * kMebibyte;
  if (entry.stored.size() < entry.bytes) {
    step = std::min(entry.bytes, runtime::roundUp(kMebibyte, entry.stored.size()));
    repeated.resize(step);
    runtime::fillWithPattern(repeated, entry.stored);
  }
  for (uint64_t done = 0; done < entry.bytes; done += step) {
    uint64_t count = std::min(step, entry.bytes - done);
    file.write({repeated.empty() ? entry.stored.data() + done : repeated.data(), count});
    if (onProgress)
      onProgress(count);
  }
}

ArchiveWriter::ArchiveWriter(const std::string &path)
    : path(path), fileFormat(formatOf(path)), file(path) {}

void ArchiveWriter::write(Entries &entries, std::optional<uint64_t> alignment,
                          std::span<const runtime::FileMetadata> metadata) {
  checkEntries(entries, alignment);
  auto own = std::ranges::find(metadata, fileFormat, &runtime::FileMetadata::format);
  auto layOut = fileFormat == ParameterFormat::Irpa   ? layOutIrpa
                : fileFormat == ParameterFormat::Gguf ? layOutGguf
                                                      : layOutSafetensors;
  Layout layout = withPlace(
      path, [&] { return layOut(entries, alignment, own == metadata.end() ? nullptr : &*own); });

  std::vector<const Entry *> inOrder;
  uint64_t total = 0, done = 0;
  for (const Entry &entry : entries) {
    if (entry.kind == Entry::Data && entry.bytes) {
      inOrder.push_back(&entry);
      total += isZeros(entry) ? 0 : entry.bytes;
    }
  }
  std::ranges::sort(inOrder, {}, &Entry::offset);
  file.requireRoom(total);

  ProgressLine progress;
  auto onProgress = [&](uint64_t bytes) {
    if (done / kMebibyte != (done + bytes) / kMebibyte)
      progress.update("MiB written", (done + bytes) / kMebibyte, total / kMebibyte);
    done += bytes;
  };
  file.write(layout.head);
  uint64_t position = layout.head.size();
  for (const Entry *entry : inOrder) {
    file.writeZeros(entry->offset - position);
    writeContents(file, *entry, onProgress);
    position = entry->offset + entry->bytes;
  }
  file.writeZeros(layout.fileBytes - position);
}

} // namespace tensmith::tools
