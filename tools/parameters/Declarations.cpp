#include "tools/parameters/Declarations.h"

#include "runtime/base/Mapping.h"
#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Npy.h"
#include "tools/values/TensorFile.h"
#include "tools/values/TensorText.h"

namespace tensmith::tools {
namespace {

namespace fs = std::filesystem;

/// Gives the entry its name and any type, and returns the value.
std::string_view parseHead(std::string_view text, Entry &entry) {
  auto [name, rest] = splitAtEquals(text);
  if (name.empty() || rest.empty())
    fail("expected a name and a type, as in w=2x3xf32");
  entry.name = name;
  if (rest.starts_with('@'))
    return rest;
  auto [type, value] = splitAtEquals(rest);
  entry.shape = parseStoredShape(type);
  entry.bytes = entry.shape.bytes();
  return value;
}

Entry finish(Entry entry) {
  if (entry.shape.element && isOpaque(*entry.shape.element))
    entry.shape = {};
  return entry;
}

StoredShape shapeOf(const NpyLayout &layout) {
  const TensorType &type = layout.type;
  if (!layout.isComplex)
    return {&runtime::storedTypeOf(type.element), type.shape};
  return {parseStoredShape(type.element == ElementType::F32 ? "cf64" : "cf128").element,
          {type.shape.begin(), type.shape.end() - 1}};
}

/// Takes the array that `entry.stored` starts with.
void takeArray(Entry &entry, const std::string &path) {
  std::span<const std::byte> &rest = entry.stored;
  NpyLayout layout = readNpyLayout([&](std::span<std::byte> into) {
    std::span part = rest.first(std::min(into.size(), rest.size()));
    std::ranges::copy(part, into.begin());
    rest = rest.subspan(part.size());
    entry.offset += part.size();
    return part.size();
  });
  StoredShape shape = shapeOf(layout);
  if (entry.shape.element && entry.shape != shape)
    fail("it holds {}, not {}", formatType(shape), formatType(entry.shape));
  entry.shape = shape;
  entry.bytes = shape.bytes();
  if (rest.size() < entry.bytes)
    fail("cut off: {} needs {} bytes, and only {} follow the header", formatType(shape),
         entry.bytes, rest.size());
  rest = rest.first(entry.bytes);
  if (!layout.isBigEndian && !layout.isFortranOrder)
    return;
  if (entry.kind == Entry::External)
    fail("the array is big-endian or in Fortran order, so it must be copied; use --data");
  auto tensor = std::make_shared<const HostTensor>(TensorFile(path).readArray());
  entry.stored = tensor->bytes();
  entry.owner = tensor;
}

/// Without an offset, the file must hold nothing else.
void takeFile(Entry &entry, const std::string &path, std::optional<uint64_t> offset = {}) {
  auto mapping = std::make_shared<runtime::Mapping>();
  if (runtime::Status status = mapping->mapFile(path.c_str()); !status.ok())
    throw Error(status.message());
  entry.owner = mapping;
  entry.offset = offset.value_or(0);
  if (entry.offset > mapping->bytes().size())
    fail("it has only {} bytes", mapping->bytes().size());
  entry.stored = mapping->bytes().subspan(entry.offset);
  std::string_view text(reinterpret_cast<const char *>(entry.stored.data()), entry.stored.size());
  if (text.starts_with(kNpyMagic))
    takeArray(entry, path);
  else if (!offset && (lowercase(path).ends_with(".npy") || lowercase(path).ends_with(".npz")))
    fail("not a .npy file");
  else if (!entry.shape.element)
    entry.bytes = text.size();
  else if (offset ? entry.bytes > text.size() : entry.bytes != text.size())
    fail("{} needs {} bytes, and {} are there", formatType(entry.shape), entry.bytes, text.size());
  entry.stored = entry.stored.first(entry.bytes);
}

} // namespace

std::pair<std::string_view, std::string_view> splitAtEquals(std::string_view text) {
  size_t equals = text.find('=');
  return {trim(text.substr(0, equals)), equals == text.npos ? "" : trim(text.substr(equals + 1))};
}

void setPattern(Entry &entry, const StoredType *type, std::string_view value) {
  if (splitElements(value).size() > 1)
    fail("give one value for all elements, or a file");
  auto pattern = std::make_shared<std::vector<std::byte>>(
      value.empty() ? std::vector<std::byte>(1) : parseStoredElement(*type, value));
  entry.stored = *pattern;
  entry.owner = pattern;
}

Entry declareSplat(std::string_view text) {
  Entry entry{.kind = Entry::Splat};
  std::string_view value = parseHead(text, entry);
  if (value.starts_with('@'))
    fail("a splat is one value; a file needs --data");
  setPattern(entry, entry.shape.element, value);
  return finish(entry);
}

Entry declareData(std::string_view text) {
  Entry entry;
  std::string_view value = parseHead(text, entry);
  if (!value.starts_with('@')) {
    setPattern(entry, entry.shape.element, value);
    return finish(entry);
  }
  std::string path(trim(value.substr(1)));
  withPlace(path, [&] { takeFile(entry, path); });
  entry = finish(entry);
  recordType(entry);
  return entry;
}

Entry declareExternal(std::string_view text, const std::string &archivePath) {
  Entry entry{.kind = Entry::External};
  std::string_view value = parseHead(text, entry);
  if (!value.starts_with('@'))
    fail("expected a file, as in w=@w.npy or w=2x3xf32=@all.bin:4096");
  std::string path(trim(value.substr(1)));
  size_t colon = path.rfind(':');
  std::optional<int64_t> offset =
      colon == path.npos ? std::nullopt : parseSize(trim(std::string_view(path).substr(colon + 1)));
  if (offset)
    path.resize(colon);
  withPlace(path, [&] { takeFile(entry, path, offset); });

  auto absolute = [](const std::string &name) { return fs::absolute(name).lexically_normal(); };
  entry.externalPath = absolute(path).lexically_relative(absolute(archivePath).parent_path());
  if (!runtime::staysInFolder(entry.externalPath))
    fail("{} is not inside the archive's folder", path);
  if (std::error_code ignored; fs::equivalent(path, archivePath, ignored))
    fail("{} is the archive itself", path);
  entry = finish(entry);
  recordType(entry);
  return entry;
}

} // namespace tensmith::tools
