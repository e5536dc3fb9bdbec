// Pages from the operating system.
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

private:
  Status map(size_t bytes, int protection, int flags, int file);

  std::span<std::byte> pages;
};

} // namespace tensmith::runtime
