#include "runtime/base/Mapping.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tensmith::runtime {
namespace {

Status systemError() {
  tensmith_code code = errno == ENOENT   ? TENSMITH_NOT_FOUND
                       : errno == ENOMEM ? TENSMITH_OUT_OF_RESOURCES
                                         : TENSMITH_IO_ERROR;
  return Status::error(code, "%s", std::strerror(errno));
}

} // namespace

Mapping::~Mapping() {
  if (!pages.empty())
    munmap(pages.data(), pages.size());
}

Status Mapping::mapFile(const char *path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return systemError();
  struct stat info{};
  Status status;
  if (fstat(file, &info) != 0)
    status = systemError();
  else if (!S_ISREG(info.st_mode))
    status = Status::error(TENSMITH_IO_ERROR, "%s",
                           S_ISDIR(info.st_mode) ? "is a directory" : "is not a regular file");
  else if (!std::in_range<ptrdiff_t>(info.st_size))
    status = outOfMemory(info.st_size);
  else
    status = map(info.st_size, PROT_READ, MAP_PRIVATE, file);
  close(file);
  return status;
}

Status Mapping::mapZeros(size_t bytes) {
  return map(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

size_t Mapping::pageBytes() { return sysconf(_SC_PAGESIZE); }

Status Mapping::seal(std::span<std::byte> range, bool isCode) {
  auto *begin = reinterpret_cast<char *>(range.data());
  if (isCode)
    __builtin___clear_cache(begin, begin + range.size());
  if (mprotect(begin, range.size(), isCode ? PROT_READ | PROT_EXEC : PROT_READ) != 0)
    return Status::error(TENSMITH_UNSUPPORTED, "needs executable memory: %s", std::strerror(errno));
  return {};
}

Status Mapping::map(size_t bytes, int protection, int flags, int file) {
  if (bytes == 0)
    return {};
  void *address = mmap(nullptr, bytes, protection, flags, file, 0);
  if (address == MAP_FAILED)
    return systemError();
  pages = {static_cast<std::byte *>(address), bytes};
  return {};
}

} // namespace tensmith::runtime
