#include "tools/commands/Params.h"

#include "runtime/vm/Weights.h"
#include "tools/parameters/Declarations.h"
#include "tools/support/Text.h"
#include "tools/values/Npy.h"

#include <list>
#include <map>

namespace tensmith::tools {
namespace {

void writeArchive(const ArchiveOptions &options, Entries &entries,
                  std::span<const runtime::FileMetadata> metadata = {}) {
  ArchiveWriter writer(options.path);
  writer.write(entries, options.alignment, metadata);
  writer.commit();
  // The listing must not follow an archive that went to standard output.
  if (!options.quiet && options.path != "/dev/stdout")
    printIndex("", entries);
}

template <typename Body>
void forEachValue(std::string_view flag, std::span<const std::string> values, Body body) {
  for (const std::string &value : values)
    withPlace(fmt::format("{} {}", flag, quote(value)), [&] { body(value); });
}

/// The values of a flag of the form NAME[=REST], by name.
class Edits {
public:
  Edits(std::string_view flag, std::span<const std::string> values) : flag(flag) {
    for (const std::string &value : values) {
      auto [name, rest] = splitAtEquals(value);
      if (!edits.try_emplace(name, rest).second && edits.at(name).rest != rest)
        fail("{} is given twice for {}", flag, quote(name));
    }
  }

  std::optional<std::string_view> find(std::string_view name) {
    auto found = edits.find(name);
    if (found == edits.end())
      return std::nullopt;
    found->second.isUsed = true;
    return found->second.rest;
  }

  void requireAllUsed() const {
    for (const auto &[name, edit] : edits)
      if (!edit.isUsed)
        fail("{}: no parameter is named {}", flag, quote(name));
  }

private:
  struct Edit {
    std::string_view rest;
    bool isUsed = false;
  };
  std::string_view flag;
  std::map<std::string_view, Edit> edits;
};

/// `text` is TYPE=VALUE, or empty for zeros.
void makeSplat(Entry &entry, std::string_view text) {
  auto [type, value] = splitAtEquals(text);
  if (type.empty() && !value.empty())
    fail("the value needs a type, as in NAME=f32=1");
  entry.kind = Entry::Splat;
  setPattern(entry, type.empty() ? nullptr : parseStoredShape(type).element, value);
  if (entry.bytes % entry.stored.size())
    fail("elements of {} cannot fill {} bytes", type, entry.bytes);
}

void extract(const Contents &contents, std::string_view text, std::list<OutputFile> &files) {
  const Entries &entries = contents.entries;
  auto [key, path] = splitAtEquals(text);
  if (path.empty())
    fail("expected [SCOPE::]NAME=FILE");
  auto entry = std::ranges::find(entries, key, [](const Entry &entry) {
    return entry.scope.empty() ? entry.name : entry.scope + "::" + entry.name;
  });
  if (entry == entries.end())
    fail("no parameter is named {}", quote(key));
  for (std::string_view input : contents.owner->files())
    requireDifferentFiles(std::string(path), std::string(input));
  fmt::print("Extracting parameter `{}` ({}b) to `{}`...\n", key, entry->bytes, path);
  OutputFile &file = files.emplace_back(std::string(path));
  if (lowercase(path).ends_with(".npy")) {
    const StoredType *type = entry->shape.element;
    std::optional<ElementType> element = type ? elementTypeOf(*type) : std::nullopt;
    if (!element)
      fail("its type is {}, so it can only be saved as raw bytes", type ? type->name : "not known");
    file.write(npyHeader({*element, entry->shape.dims}));
  }
  writeContents(file, *entry);
}

} // namespace

void createParameters(const CreateOptions &options) {
  const std::string &path = options.output.path;
  // The file is written anew: IREE misreads a chain of headers, and this way the old file stays
  // whole until the new one is.
  std::vector<ParameterFile> old;
  if (options.append && std::filesystem::exists(path))
    old.push_back({"", path});
  Contents contents(old);
  Entries &entries = contents.entries;
  forEachValue("--splat", options.splats,
               [&](auto &text) { entries.push_back(declareSplat(text)); });
  forEachValue("--data", options.data, [&](auto &text) { entries.push_back(declareData(text)); });
  forEachValue("--external", options.externals,
               [&](auto &text) { entries.push_back(declareExternal(text, path)); });
  writeArchive(options.output, entries, contents.metadata);
}

void convertParameters(const ConvertOptions &options) {
  Contents contents(options.inputs);
  Edits excludes("--exclude", options.excludes), renames("--rename", options.renames),
      splats("--splat", options.splats);
  Entries entries;
  for (Entry &entry : contents.entries) {
    if (excludes.find(entry.name))
      continue;
    if (std::optional<std::string_view> name = renames.find(entry.name)) {
      if (name->empty())
        fail("--rename needs a new name for {}, as in old=new", quote(entry.name));
      entry.name = *name;
    }
    if (std::optional<std::string_view> value = splats.find(entry.name); value || options.strip)
      withPlace("--splat " + quote(entry.name), [&] { makeSplat(entry, value.value_or("")); });
    if (entry.kind == Entry::External)
      entry.kind = Entry::Data;
    if (!options.likeIree)
      recordType(entry);
    entries.push_back(std::move(entry));
  }
  if (!options.likeIree)
    for (const Edits *edits : {&excludes, &renames, &splats})
      edits->requireAllUsed();
  writeArchive(options.output, entries, contents.metadata);
}

void dumpParameters(const DumpOptions &options) {
  Contents contents(options.inputs);
  std::vector<std::string> scopes;
  for (const ParameterFile &file : options.inputs) {
    if (std::ranges::count(scopes, file.scope) > 0)
      continue;
    scopes.push_back(file.scope);
    Entries own = contents.entries;
    std::erase_if(own, [&](const Entry &entry) { return entry.scope != file.scope; });
    printIndex(file.scope, own, options.types);
  }
  std::list<OutputFile> files;
  forEachValue("--extract", options.extracts, [&](auto &text) { extract(contents, text, files); });
  for (OutputFile &file : files)
    file.commit();
}

void packParameters(const PackOptions &options) {
  LoadedModule module(options.session.model);
  LoadedWeights loaded(module, options.session);
  requireDifferentFiles(options.output.path, options.session.model.path);
  for (std::string_view input : loaded.files())
    requireDifferentFiles(options.output.path, std::string(input));
  const runtime::Weights &weights = *loaded.get();
  Entries entries;
  for (size_t i = 0; i < weights.buffers().size(); ++i) {
    auto [data, bytes, isReadOnly] = weights.buffers()[i];
    if (!weights.variant().weights()->Get(i)->is_temporary())
      entries.push_back({.name = weights.packedName(i).str(),
                         .bytes = bytes,
                         .stored = {data, bytes},
                         .shape = {&runtime::storedTypeOf(ElementType::I8), {int64_t(bytes)}}});
  }
  if (entries.empty())
    fail("{}: the module has no parameters", options.session.model.path);
  writeArchive(options.output, entries);
}

} // namespace tensmith::tools
