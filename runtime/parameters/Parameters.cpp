#include "runtime/parameters/Parameters.h"

#include <cinttypes>
#include <cstring>

namespace tensmith::runtime {
namespace {

Message typeText(std::span<const int64_t> dims, std::string_view element) {
  Message text;
  for (int64_t size : dims)
    text.append("%" PRId64 "x", size);
  text.append("%.*s", TENSMITH_TEXT(element));
  return text;
}

Message fullName(std::string_view scope, std::string_view name) {
  Message text;
  text.append("\"%.*s%s%.*s\"", TENSMITH_TEXT(scope),
              scope.empty() ? "" : "::", TENSMITH_TEXT(name));
  return text;
}

/// Sizes of 1 do not matter, and a flat tensor fits any shape.
bool isSameShape(std::span<const int64_t> a, std::span<const int64_t> b) {
  auto matters = [](int64_t size) { return size != 1; };
  if (std::ranges::count_if(a, matters) <= 1 || std::ranges::count_if(b, matters) <= 1)
    return true;
  for (auto i = a.begin(), j = b.begin();; ++i, ++j) {
    i = std::find_if(i, a.end(), matters);
    j = std::find_if(j, b.end(), matters);
    if (i == a.end() || j == b.end() || *i != *j)
      return i == a.end() && j == b.end();
  }
}

/// Programs take quantized blocks and small floats as plain bytes, and unpack them, and MLIR's
/// signless integers are declared as signed. Any other difference, such as bf16 for f16 or a
/// transposed matrix, would give wrong numbers.
bool isReadableAs(const Parameter &parameter, ElementType type, std::span<const int64_t> dims) {
  const StoredType &stored = *parameter.type;
  if (stored.kind == StoredType::Packed || (stored.blockBytes == 1 && storageBytes(type) > 1))
    return !isFloat(type);
  if (stored.kind == StoredType::Complex)
    return isFloat(type) && stored.blockBytes == 2 * storageBytes(type);
  bool isSameType = stored.kind == StoredType::Float && stored.blockBytes > 1
                        ? stored.name == nameOf(type)
                        : !isFloat(type) && stored.blockBytes == storageBytes(type) &&
                              !(isUnsigned(type) && stored.kind == StoredType::Signed);
  return isSameType && isSameShape(dims, parameter.dims);
}

} // namespace

Status checkParameter(const Parameter &parameter, ElementType type, std::span<const int64_t> dims,
                      uint64_t bytes) {
  if (parameter.bytes == bytes && (!parameter.type || isReadableAs(parameter, type, dims)))
    return {};
  Message found;
  if (parameter.type)
    found.append("%s in ", typeText(parameter.dims, parameter.type->name).str());
  return inParameter(Status::error(TENSMITH_INVALID_ARGUMENT,
                                   "expected %s in %" PRIu64 " bytes, got %s%" PRIu64 " bytes",
                                   typeText(dims, nameOf(type)).str(), bytes, found.str(),
                                   parameter.bytes),
                     parameter);
}

Status inParameter(Status status, const Parameter &parameter) {
  if (status.ok())
    return status;
  return std::move(status).in("%.*s%sparameter %s", TENSMITH_TEXT(parameter.path),
                              parameter.path.empty() ? "" : ": ",
                              fullName(parameter.scope, parameter.name).str());
}

Status Parameters::copy(std::span<const std::byte> bytes, const void *&kept) {
  Array<std::byte> memory;
  // A zero follows, so that a kept path can be opened.
  TENSMITH_TRY(memory.resize(bytes.size() + 1));
  std::ranges::copy(bytes, memory.begin());
  kept = memory.data();
  return copies.append(std::move(memory));
}

Status Parameters::keep(std::string_view &text) {
  const void *kept = nullptr;
  TENSMITH_TRY(copy(std::as_bytes(std::span(text)), kept));
  text = {static_cast<const char *>(kept), text.size()};
  return {};
}

Status Parameters::keep(std::span<const int64_t> &dims) {
  const void *kept = nullptr;
  TENSMITH_TRY(copy(std::as_bytes(dims), kept));
  dims = {static_cast<const int64_t *>(kept), dims.size()};
  return {};
}

Status ParameterIndex::build(std::span<const Parameter> parameters) {
  TENSMITH_TRY(sorted.reset(parameters.size()));
  for (size_t i = 0; i < parameters.size(); ++i)
    sorted[i] = &parameters[i];
  std::ranges::sort(sorted, {},
                    [](const Parameter *entry) { return std::pair(entry->name, entry); });
  return {};
}

std::span<const Parameter *const> ParameterIndex::named(std::string_view name) const {
  auto [first, last] = std::ranges::equal_range(sorted, name, {}, &Parameter::name);
  return {first, last};
}

const Parameter *ParameterIndex::find(std::string_view scope, std::string_view name) const {
  std::span candidates = named(name);
  auto found = std::ranges::find(candidates, scope, &Parameter::scope);
  return found == candidates.end() ? nullptr : *found;
}

const Parameter *ParameterIndex::findInAnyScope(std::string_view name) const {
  std::span candidates = named(name);
  return candidates.empty() ? nullptr : candidates.front();
}

Status ParameterIndex::notFound(std::string_view scope, std::string_view name) const {
  Message hint;
  if (sorted.size() == 0)
    hint.append(": the module keeps its weights outside, and none are given");
  else if (const Parameter *other = findInAnyScope(name))
    hint.append("; there is %s, in another scope", fullName(other->scope, name).str());
  else if (sorted[0]->name.starts_with("packed."))
    hint.append(": the archive was packed for another module");
  return Status::error(TENSMITH_NOT_FOUND, "no parameter %s%s", fullName(scope, name).str(),
                       hint.str());
}

} // namespace tensmith::runtime
