// A file that lives in memory, for code that wants a path to write to.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace tensmith::tools {

class MemoryFile {
public:
  MemoryFile();
  MemoryFile(const MemoryFile &) = delete;
  MemoryFile &operator=(const MemoryFile &) = delete;
  ~MemoryFile();

  std::string path() const;
  /// What has been written, page-aligned and with no copy. Write nothing more after this.
  std::span<const std::byte> contents();

private:
  int descriptor;
  std::span<std::byte> mapping;
};

} // namespace tensmith::tools
