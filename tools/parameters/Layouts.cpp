#include "tools/parameters/Layouts.h"

#include "format/Irpa.h"
#include "format/KernelAbi.h"
#include "tools/support/Error.h"
#include "tools/support/Text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <bit>

namespace tensmith::tools {
namespace {

using runtime::roundUp;

template <typename... Fields>
void append(std::string &bytes, const Fields &...fields) {
  (bytes.append(reinterpret_cast<const char *>(&fields), sizeof fields), ...);
}

/// Puts the entry after `end`, and moves that on.
void place(Entry &entry, uint64_t alignment, uint64_t &end) {
  // Far past any disk, and leaves room to add the index and the padding.
  constexpr uint64_t kLargestFile = uint64_t{1} << 62;
  entry.offset = roundUp(end, alignment);
  if (!runtime::fitsWithin(entry.offset, entry.bytes, kLargestFile))
    fail("the file's size overflows at parameter {}", quote(entry.name));
  end = entry.offset + entry.bytes;
}

void moveData(Entries &entries, uint64_t start) {
  for (Entry &entry : entries)
    if (entry.kind == Entry::Data)
      entry.offset += start;
}

/// For the formats that have types, and only plain data.
const StoredType &makeTypedData(Entry &entry, std::string_view format,
                                bool (*hasType)(const StoredType &)) {
  if (entry.kind == Entry::External)
    fail("only IRPA has external entries, such as {}", quote(entry.name));
  if (!entry.shape.element)
    fail("{} needs the type and shape of {}, and they are not known", format, quote(entry.name));
  if (!hasType(*entry.shape.element))
    fail("{} has no type {}, which {} has", format, entry.shape.element->name, quote(entry.name));
  entry.kind = Entry::Data;
  return *entry.shape.element;
}

irpa::Range addText(std::string &metadata, const std::string &text) {
  irpa::Range range{text.empty() ? 0 : metadata.size(), text.size()};
  metadata += text;
  return range;
}

void addSplat(std::string &table, irpa::Entry common, const Entry &entry) {
  size_t patternBytes = entry.stored.size();
  if (!std::has_single_bit(patternBytes) || patternBytes > irpa::kMaxPatternBytes ||
      entry.bytes % patternBytes)
    fail("a pattern of {} bytes cannot fill the {} of {}", patternBytes, entry.bytes,
         quote(entry.name));
  common.entryBytes = sizeof(irpa::SplatEntry);
  common.type = irpa::EntryType::Splat;
  irpa::SplatEntry splat{common, entry.bytes, {}, uint8_t(patternBytes)};
  std::ranges::copy(entry.stored, splat.pattern.begin());
  append(table, splat);
}

std::string jsonString(const std::string &text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::exception &) {
    fail("safetensors needs names in UTF-8, and {} is not", quote(text));
  }
}

} // namespace

Layout layOutIrpa(Entries &entries, std::optional<uint64_t> alignment,
                  const runtime::FileMetadata *) {
  constexpr uint64_t kPageBytes = 4096;
  std::string table, metadata;
  uint64_t storageBytes = 0, storageAlignment = 1;
  for (Entry &entry : entries) {
    table.resize(roundUp(table.size(), irpa::kAlignment));
    irpa::Entry common{.name = addText(metadata, entry.name),
                       .blob = addText(metadata, entry.blob)};
    if (entry.kind == Entry::Splat) {
      addSplat(table, common, entry);
    } else if (entry.kind == Entry::External) {
      common.entryBytes = sizeof(irpa::ExternalEntry);
      common.type = irpa::EntryType::External;
      append(table, irpa::ExternalEntry{common,
                                        addText(metadata, entry.externalPath),
                                        {entry.offset, entry.bytes}});
    } else {
      storageAlignment = alignment.value_or(kBufferAlignment);
      place(entry, storageAlignment, storageBytes);
      common.entryBytes = sizeof(irpa::DataEntry);
      common.type = irpa::EntryType::Data;
      // IREE's own tools record this much, whatever they were asked for.
      common.alignment = kBufferAlignment;
      append(table, irpa::DataEntry{common, {entry.offset, entry.bytes}});
    }
  }

  uint64_t tableStart = roundUp(sizeof(irpa::Header), irpa::kAlignment);
  uint64_t storageStart = roundUp(tableStart + table.size() + metadata.size(), storageAlignment);
  Layout layout{.fileBytes = roundUp(storageStart + storageBytes, kPageBytes)};
  append(layout.head, irpa::Header{.entryCount = entries.size(),
                                   .entries = {tableStart, table.size()},
                                   .metadata = {tableStart + table.size(), metadata.size()},
                                   .storage = {storageStart, storageBytes}});
  layout.head.resize(tableStart);
  layout.head += table + metadata;
  moveData(entries, storageStart);
  return layout;
}

Layout layOutSafetensors(Entries &entries, std::optional<uint64_t> alignment,
                         const runtime::FileMetadata *metadata) {
  if (alignment)
    fail("safetensors allows no gaps, so it cannot be given an alignment");
  std::multimap<unsigned, Entry *, std::greater<>> widestFirst;
  for (Entry &entry : entries) {
    if (entry.name == "__metadata__")
      fail("safetensors keeps the name __metadata__ for itself");
    const StoredType &type = makeTypedData(
        entry, "safetensors", [](const StoredType &type) { return *type.safetensors != '\0'; });
    widestFirst.emplace(type.blockElements == 1 ? type.blockBytes : 0, &entry);
  }
  // In this order each tensor is aligned to its element, and can be used where it lies.
  uint64_t dataBytes = 0;
  for (auto [width, entry] : widestFirst)
    place(*entry, 1, dataBytes);

  std::vector<std::string> members;
  if (metadata && !metadata->bytes.empty())
    members.push_back(fmt::format(R"("__metadata__":{})", metadata->bytes));
  for (const Entry &entry : entries)
    members.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                  jsonString(entry.name), entry.shape.element->safetensors,
                                  fmt::join(entry.shape.dims, ","), entry.offset,
                                  entry.offset + entry.bytes));
  std::string json = fmt::format("{{{}}}", fmt::join(members, ","));
  uint64_t start = roundUp(sizeof(uint64_t) + json.size(), kBufferAlignment);
  Layout layout{.fileBytes = start + dataBytes};
  append(layout.head, uint64_t{start - sizeof(uint64_t)});
  layout.head.append(json).resize(start, ' ');
  moveData(entries, start);
  return layout;
}

Layout layOutGguf(Entries &entries, std::optional<uint64_t> alignment,
                  const runtime::FileMetadata *metadata) {
  constexpr uint32_t kVersion = 3, kU32 = 4;
  runtime::FileMetadata kept = metadata ? *metadata : runtime::FileMetadata();
  std::string values(kept.bytes);
  if (alignment && *alignment != kept.alignment) {
    constexpr std::string_view kKey = "general.alignment";
    if (*alignment % 8 || values.find(kKey) != values.npos)
      fail("GGUF's alignment must be a multiple of 8, and cannot differ from its input's");
    kept.alignment = *alignment;
    append(values, uint64_t{kKey.size()});
    append(values.append(kKey), kU32, kept.alignment);
    ++kept.count;
  }

  Layout layout{"GGUF"};
  append(layout.head, kVersion, uint64_t{entries.size()}, kept.count);
  layout.head += values;
  uint64_t dataBytes = 0;
  for (Entry &entry : entries) {
    const StoredType &type =
        makeTypedData(entry, "GGUF", [](const StoredType &type) { return type.gguf >= 0; });
    place(entry, kept.alignment, dataBytes);
    const std::vector<int64_t> &dims = entry.shape.dims;
    append(layout.head, uint64_t{entry.name.size()});
    append(layout.head.append(entry.name), uint32_t(dims.size()));
    std::for_each(dims.rbegin(), dims.rend(), [&](int64_t size) { append(layout.head, size); });
    append(layout.head, uint32_t(uint8_t(type.gguf)), entry.offset);
  }
  uint64_t start = roundUp(layout.head.size(), kept.alignment);
  layout.fileBytes = start + roundUp(dataBytes, kept.alignment);
  moveData(entries, start);
  return layout;
}

} // namespace tensmith::tools
