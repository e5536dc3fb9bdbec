#include "tools/support/OutputFile.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>
#include <vector>

namespace tensmith::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char *kOwnDescriptors = "/proc/self/fd";
constexpr mode_t kNewFileMode = 0666;

bool namesOwnDescriptor(const fs::path &path) {
  std::error_code ignored;
  return fs::equivalent(path.parent_path(), kOwnDescriptors, ignored) &&
         fs::is_symlink(path, ignored);
}

/// Replacing a symbolic link would detach it, so the file that it leads to is replaced instead.
fs::path followLinks(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int i = 0; i < kMostLinks && fs::is_symlink(path, ignored) && !namesOwnDescriptor(path); ++i)
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

fs::path temporaryBeside(const fs::path &path) {
  return path.parent_path() / fmt::format(".tensmith-{:08x}", std::random_device()());
}

} // namespace

OutputFile::OutputFile(std::string path, Mode mode) : path(std::move(path)) {
  if (this->path.empty())
    fail("the name of the file to write is empty");
  try {
    open(mode);
  } catch (...) {
    discard();
    throw;
  }
}

OutputFile::~OutputFile() { discard(); }

void OutputFile::open(Mode mode) {
  fs::path target = followLinks(fs::absolute(path));
  if (namesOwnDescriptor(target)) {
    descriptor = ::dup(std::stoi(target.filename()));
    return check(descriptor >= 0);
  }

  struct stat old{};
  bool exists = ::stat(target.c_str(), &old) == 0;
  check(exists || errno == ENOENT);
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor = ::open(target.c_str(), O_WRONLY | O_CLOEXEC);
    return check(descriptor >= 0);
  }

  destination = target;
  openTemporary();
  if (!exists)
    return;
  check(::access(target.c_str(), W_OK) == 0);
  // Some file systems have no permissions to carry over.
  (void)::fchmod(descriptor, old.st_mode & ACCESSPERMS);
  if (mode == Mode::Append)
    copyOldContents();
}

void OutputFile::openTemporary() {
  // A file with no name leaves nothing behind, even after SIGKILL. Not every file system has them.
  if (::access(kOwnDescriptors, F_OK) == 0)
    descriptor =
        ::open(destination.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode);
  if (descriptor >= 0)
    return;
  fs::path name = temporaryBeside(destination);
  descriptor = ::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode);
  check(descriptor >= 0);
  temporary = name;
}

void OutputFile::copyOldContents() {
  std::ifstream old(destination, std::ios::binary);
  std::vector<char> block(1 << 20);
  while (old.read(block.data(), std::ssize(block)) || old.gcount() > 0)
    write(std::string_view(block.data(), old.gcount()));
  check(old.eof());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  // Linux caches a file in the pieces that it was written in, and maps a whole piece when a byte is
  // read. A few rows of an embedding table should not make all of it resident.
  constexpr size_t kPieceBytes = 256 << 10;
  while (!bytes.empty()) {
    ssize_t written = ::write(descriptor, bytes.data(), std::min(bytes.size(), kPieceBytes));
    if (written < 0)
      check(errno == EINTR);
    else
      bytes = bytes.subspan(written);
  }
}

void OutputFile::writeZeros(uint64_t count) {
  static constexpr std::byte kZeros[4096] = {};
  if (count > sizeof kZeros && !destination.empty()) {
    off_t end = ::lseek(descriptor, 0, SEEK_CUR) + static_cast<off_t>(count);
    return check(::ftruncate(descriptor, end) == 0 && ::lseek(descriptor, end, SEEK_SET) == end);
  }
  for (uint64_t done = 0; done < count; done += sizeof kZeros)
    write(std::span(kZeros, std::min<uint64_t>(count - done, sizeof kZeros)));
}

void OutputFile::requireRoom(uint64_t bytes) const {
  struct statvfs disk{};
  if (destination.empty() || ::fstatvfs(descriptor, &disk) != 0 || disk.f_blocks == 0)
    return;
  if (uint64_t room = uint64_t{disk.f_bfree} * disk.f_frsize; bytes > room)
    fail("{}: cannot write {}: the disk has {} free", path, formatBytes(bytes), formatBytes(room));
}

void OutputFile::commit() {
  if (!destination.empty() && temporary.empty()) {
    fs::path name = temporaryBeside(destination);
    std::string self = fmt::format("{}/{}", kOwnDescriptors, descriptor);
    check(::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0);
    temporary = name;
  }
  check(::close(std::exchange(descriptor, -1)) == 0);
  if (!destination.empty())
    check(::rename(temporary.c_str(), destination.c_str()) == 0);
  temporary.clear();
}

void OutputFile::discard() {
  if (descriptor >= 0)
    ::close(descriptor);
  if (!temporary.empty())
    ::unlink(temporary.c_str());
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded)
    fail("{}: cannot write: {}", path, std::strerror(errno));
}

void requireDifferentFiles(const std::string &output, const std::string &other) {
  if (output.empty())
    return;
  std::error_code ignored;
  // The names tell of files that do not exist yet.
  auto resolved = [&](const std::string &path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  fs::path name = resolved(output);
  if (fs::equivalent(output, other, ignored) || (!name.empty() && name == resolved(other)))
    fail("{}: this would overwrite {}; choose another name", output, other);
}

} // namespace tensmith::tools
