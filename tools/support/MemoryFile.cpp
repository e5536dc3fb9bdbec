#include "tools/support/MemoryFile.h"

#include "tools/support/Error.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace tensmith::tools {

MemoryFile::MemoryFile() : descriptor(::memfd_create("tensmith", MFD_CLOEXEC)) {
  if (descriptor < 0)
    fail("cannot create a file in memory: {}", std::strerror(errno));
}

MemoryFile::~MemoryFile() {
  if (!mapping.empty())
    ::munmap(mapping.data(), mapping.size());
  ::close(descriptor);
}

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor); }

std::span<const std::byte> MemoryFile::contents() {
  size_t size = ::lseek(descriptor, 0, SEEK_END);
  if (mapping.empty() && size > 0) {
    void *data = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED)
      fail("cannot map a file in memory: {}", std::strerror(errno));
    mapping = {static_cast<std::byte *>(data), size};
  }
  return mapping;
}

} // namespace tensmith::tools
