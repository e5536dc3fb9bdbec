// Weights that are kept outside a module, by scope and name. This is all that the core of the
// runtime knows of them; ParameterFile.h fills it from files.
#pragma once

#include "format/ElementType.h"
#include "runtime/base/Memory.h"

#include <span>
#include <string_view>

namespace tensmith::runtime {

/// An element type as files have it. They have many that programs do not.
struct StoredType {
  enum Kind : uint8_t { Bool, Signed, Unsigned, Float, Complex, Packed };

  const char *name;
  Kind kind;
  /// Each `blockElements` take `blockBytes`.
  uint16_t blockBytes, blockElements = 1;
  /// What each format calls it: "" or -1 if it has no such type.
  int8_t gguf = -1;
  const char *safetensors = "", *torch = "";
};

struct Parameter {
  std::string_view scope, name;
  uint64_t bytes = 0;
  /// All of `bytes`, or the pattern of a splat.
  std::span<const std::byte> stored;
  bool isSplat = false;
  /// Null if the file gives neither a type nor a shape.
  const StoredType *type = nullptr;
  std::span<const int64_t> dims;

  /// The file that lists it, and where its data starts there or in `externalPath`.
  std::string_view path;
  uint64_t offset = 0;
  /// These two are of an IRPA entry. The path is relative to the archive's folder.
  std::string_view externalPath, blob;
};

/// Fails unless a program can read `parameter` as a tensor of this type and shape, with `bytes`.
Status checkParameter(const Parameter &parameter, ElementType type, std::span<const int64_t> dims,
                      uint64_t bytes);

/// Puts the parameter's name, and its file if it has one, before a failure.
Status inParameter(Status status, const Parameter &parameter);

class Parameters : public Allocated {
public:
  /// Something that parameters point into.
  struct Backing : Allocated {
    virtual ~Backing() = default;
  };

  /// All that `parameter` points to must last as long as this.
  Status add(const Parameter &parameter) { return entries.append(parameter); }
  /// Takes back all but the first `count`.
  Status truncate(size_t count) { return entries.resize(count); }
  /// In the order of adding.
  std::span<const Parameter> all() const { return entries; }

  /// The paths of all that was opened, shards and external entries included.
  std::span<const std::string_view> files() const { return paths; }

  Status keep(std::string_view path, std::unique_ptr<Backing> backing) {
    TENSMITH_TRY(paths.append(path));
    return backings.append(std::move(backing));
  }
  /// Points `text` or `dims` at a copy that lasts as long as this.
  Status keep(std::string_view &text);
  Status keep(std::span<const int64_t> &dims);

private:
  Status copy(std::span<const std::byte> bytes, const void *&kept);

  Array<Parameter> entries;
  Array<std::unique_ptr<Backing>> backings;
  Array<std::string_view> paths;
  Array<Array<std::byte>> copies;
};

/// Finds parameters by name. Of several with one name, the first that was added counts.
class ParameterIndex {
public:
  Status build(std::span<const Parameter> parameters);

  /// Both give null if there is none.
  const Parameter *find(std::string_view scope, std::string_view name) const;
  const Parameter *findInAnyScope(std::string_view name) const;

  /// Says that the parameter is missing, and whether another scope has it.
  Status notFound(std::string_view scope, std::string_view name) const;

private:
  std::span<const Parameter *const> named(std::string_view name) const;

  Array<const Parameter *> sorted;
};

} // namespace tensmith::runtime

struct tensmith_parameters : tensmith::runtime::Parameters {};
