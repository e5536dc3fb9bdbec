// Loads kernels from memory, with no file and no dynamic linker.
#pragma once

#include "runtime/base/Mapping.h"
#include "runtime/base/Memory.h"
#include "runtime/device/cpu/Elf.h"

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
  Status copySegments(std::span<const elf::Segment> segments);
  template <typename Relocation>
  Status relocate(const elf::Section &section);
  Status readExports(const elf::Section &symbols, const elf::Section &names);
  Status protectSegments(std::span<const elf::Segment> segments);

  std::span<const std::byte> file;
  Mapping image;
  /// Sorted by name.
  Array<Export> exports;
};

} // namespace tensmith::runtime
