// Loads kernels with the system's dynamic linker, so that debuggers and profilers see them.
#pragma once

#include "runtime/base/Status.h"

#include <cstddef>
#include <span>

namespace tensmith::runtime {

/// Those tools read symbols from a file, so the library has one in $TMPDIR while it is loaded, and
/// for good if $TENSMITH_KEEP_LIBRARIES is set.
class SystemLibrary {
public:
  SystemLibrary() = default;
  SystemLibrary(const SystemLibrary &) = delete;
  ~SystemLibrary();

  /// Call it once.
  Status load(std::span<const std::byte> file);

  /// Null if the library exports no such function.
  void *findFunction(const char *name) const;

private:
  Status save(std::span<const std::byte> file);

  Message path;
  bool isTemporary = false;
  void *handle = nullptr;
};

} // namespace tensmith::runtime
