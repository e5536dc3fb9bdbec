// Loads kernels from memory, with no file and no dynamic linker.
#pragma once

#include "runtime/base/Mapping.h"
#include "runtime/base/Memory.h"

#include <link.h>
#include <string_view>

namespace tensmith::runtime {

/// A position-independent ELF that needs nothing from outside: no imports, no thread-local storage
/// and no constructors. No page of it is ever writable and executable at once.
class ElfImage {
public:
  /// Call it once. `file` may have any alignment, and must outlive this.
  Status load(std::span<const std::byte> file);

  /// Null if the image exports no such function.
  void *findFunction(std::string_view name) const;

private:
  struct Export {
    std::string_view name;
    size_t offset;
  };

  template <typename T>
  Status readTable(uint64_t offset, uint64_t count, Array<T> &table) const;
  Status copySegments(std::span<const ElfW(Phdr)> segments);
  Status relocate(const ElfW(Shdr) & section);
  Status readExports(const ElfW(Shdr) & symbols, const ElfW(Shdr) & names);
  Status protectSegments(std::span<const ElfW(Phdr)> segments);

  std::span<const std::byte> file;
  Mapping image;
  /// Sorted by name.
  Array<Export> exports;
};

} // namespace tensmith::runtime
