// Pages from the operating system, or on bare metal from the arena.
#pragma once

#include "runtime/base/Status.h"

#include <cstddef>
#include <span>

namespace tensmith::runtime {

class Mapping {
public:
  Mapping() = default;
  Mapping(const Mapping &) = delete;
  Mapping &operator=(const Mapping &) = delete;
  ~Mapping();

  /// Read-only. Call only one of these two, once.
  Status mapFile(const char *path);
  /// Readable and writable.
  Status mapZeros(size_t bytes);

  std::span<std::byte> bytes() const { return pages; }

  static size_t pageBytes();
  /// Makes whole pages read-only. If they are code, the processor then sees what was written there.
  static Status seal(std::span<std::byte> range, bool isCode);

private:
  Status map(size_t bytes, int protection, int flags, int file);

  std::span<std::byte> pages;
  /// On bare metal, what the pages are cut from.
  [[maybe_unused]] void *allocation = nullptr;
};

} // namespace tensmith::runtime
