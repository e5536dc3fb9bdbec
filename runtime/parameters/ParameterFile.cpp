#include "runtime/base/Mapping.h"
#include "runtime/parameters/Readers.h"

#include <cinttypes>

namespace tensmith::runtime {
namespace {

struct MappedBacking : Parameters::Backing {
  Mapping mapping;
};

/// What people most often have in place of parameters, by its first bytes.
constexpr std::pair<std::string_view, const char *> kLookalikes[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"},
    {"<", "an HTML or XML page; the download probably failed"},
    {"PK\3\4", "a zip archive, such as a PyTorch checkpoint; save the weights as safetensors"},
    {"\x80", "a Python pickle, such as a PyTorch checkpoint; save the weights as safetensors"},
    {"\x93NUMPY", "a NumPy array; put it in an archive with `tensmith params create`"},
    {"\x89TSM", "a compiled module"},
};

Status read(MappedParameters file, [[maybe_unused]] FileMetadata &metadata) {
  if constexpr (kHasSafetensors)
    if (isSafetensors(file.bytes))
      return readSafetensors(file, metadata);
  if constexpr (kHasIrpa)
    if (file.bytes.starts_with("IRPA"))
      return readIrpa(file);
  if constexpr (kHasGguf)
    if (file.bytes.starts_with("GGUF"))
      return readGguf(file, metadata);

  // An editor may have left a byte-order mark.
  std::string_view text = file.bytes.substr(file.bytes.starts_with("\xef\xbb\xbf") ? 3 : 0);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  file.bytes = text;
  if constexpr (kHasSafetensors)
    if (text.starts_with('{'))
      return readShardIndex(file, metadata);
  const char *what = text.empty() ? "empty"
                     : kHasIrpa && kHasSafetensors && kHasGguf
                         ? "not an IRPA, safetensors or GGUF file"
                         : "in no format that this runtime was built with";
  for (auto [prefix, description] : kLookalikes)
    if (text.starts_with(prefix))
      what = description;
  return Status::error(kBadFile, "the file is %s", what);
}

} // namespace

Status cutOff() { return Status::error(kBadFile, "the file is cut off, or its index is damaged"); }

bool staysInFolder(std::string_view path) {
  return !path.empty() && !path.starts_with('/') && path.find('\0') == path.npos && path != ".." &&
         !path.starts_with("../") && !path.ends_with("/..") && path.find("/../") == path.npos;
}

Status MappedParameters::open(std::string_view filePath) {
  path = filePath;
  TENSMITH_TRY(parameters.keep(path));
  std::unique_ptr<MappedBacking> backing;
  TENSMITH_TRY(make(backing));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a zero follows what is kept.
  TENSMITH_TRY(backing->mapping.mapFile(path.data()));
  std::span mapped = backing->mapping.bytes();
  bytes = {reinterpret_cast<const char *>(mapped.data()), mapped.size()};
  return parameters.keep(path, std::move(backing));
}

Status MappedParameters::openBeside(const MappedParameters &other, std::string_view relativePath) {
  if (!staysInFolder(relativePath))
    return Status::error(kBadFile, "it refers to \"%.*s\", which is not inside its folder",
                         TENSMITH_TEXT(relativePath));
  std::string_view folder = other.path.substr(0, other.path.rfind('/') + 1);
  Array<char> joined;
  TENSMITH_TRY(joined.resize(folder.size() + relativePath.size()));
  std::ranges::copy(relativePath, std::ranges::copy(folder, joined.begin()).out);
  return open({joined.data(), joined.size()}).in("%.*s", TENSMITH_TEXT(relativePath));
}

Status MappedParameters::locate(Parameter &parameter, uint64_t base, uint64_t offset) const {
  if (__builtin_add_overflow(base, offset, &parameter.offset) ||
      (parameter.bytes && !fitsWithin(parameter.offset, parameter.bytes, bytes.size())))
    return Status::error(
        kBadFile,
        "the file is cut off: it has %zu bytes, and \"%.*s\" needs %" PRIu64 " from %" PRIu64 " on",
        bytes.size(), TENSMITH_TEXT(parameter.name), parameter.bytes, parameter.offset);
  if (parameter.bytes)
    parameter.stored = std::as_bytes(std::span(bytes).subspan(parameter.offset, parameter.bytes));
  return {};
}

Status addParameterFile(Parameters &parameters, std::string_view scope, std::string_view path,
                        FileMetadata *metadata) {
  size_t before = parameters.all().size();
  TENSMITH_TRY(parameters.keep(scope));
  MappedParameters file{parameters, scope};
  FileMetadata found;
  Status status = file.open(path);
  if (status.ok())
    status = read(file, found);
  if (!status.ok())
    TENSMITH_TRY(parameters.truncate(before));
  if (metadata)
    *metadata = found;
  return std::move(status).in("%.*s", TENSMITH_TEXT(path));
}

} // namespace tensmith::runtime

tensmith_status *tensmith_parameters_add_file(tensmith_parameters *parameters, const char *scope,
                                              const char *path) {
  using namespace tensmith::runtime;
  if (!parameters || !path)
    return nullArgument(__func__).release();
  return addParameterFile(*parameters, scope ? scope : "", path).release();
}
