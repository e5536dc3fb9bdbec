#include "runtime/device/cpu/SystemLibrary.h"

#include "runtime/base/Platform.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

namespace tensmith::runtime {

SystemLibrary::~SystemLibrary() {
  if (handle)
    dlclose(handle);
  if (isTemporary)
    unlink(path.str());
}

Status SystemLibrary::save(std::span<const std::byte> file) {
  constexpr int kSuffixBytes = sizeof ".so" - 1;
  const char *folder = environmentVariable("TMPDIR");
  folder = folder ? folder : P_tmpdir;
  auto failure = [&] {
    return Status::error(TENSMITH_IO_ERROR, "cannot write its library in %s: %s", folder,
                         std::strerror(errno));
  };
  path.append("%s/tensmith-XXXXXX.so", folder);
  int descriptor = mkostemps(path.data(), kSuffixBytes, O_CLOEXEC);
  if (descriptor < 0)
    return failure();
  isTemporary = true;
  Status status;
  while (status.ok() && !file.empty()) {
    if (ssize_t written = write(descriptor, file.data(), file.size()); written >= 0)
      file = file.subspan(written);
    else if (errno != EINTR)
      status = failure();
  }
  close(descriptor);
  return status;
}

Status SystemLibrary::load(std::span<const std::byte> file) {
  TENSMITH_TRY(save(file));
  handle = dlopen(path.str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return Status::error(TENSMITH_IO_ERROR, "cannot load its library: %s", dlerror());
  isTemporary = !environmentVariable("TENSMITH_KEEP_LIBRARIES");
  return {};
}

void *SystemLibrary::findFunction(const char *name) const { return dlsym(handle, name); }

} // namespace tensmith::runtime
