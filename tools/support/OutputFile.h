// A file that appears whole or not at all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace tensmith::tools {

/// Bytes go to a temporary file beside the destination, and `commit` renames it into place. Until
/// then an older file stays as it was. Pipes, devices and open descriptors (/dev/stdout) cannot be
/// replaced, so they are written directly. Every failure throws an Error that names the path.
class OutputFile {
public:
  enum class Mode { Replace, Append };

  explicit OutputFile(std::string path, Mode mode = Mode::Replace);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// They take no room in a file that can have holes.
  void writeZeros(uint64_t count);
  /// Fails at once if the disk has fewer than `bytes` free.
  void requireRoom(uint64_t bytes) const;
  void commit();

private:
  void open(Mode mode);
  void openTemporary();
  void copyOldContents();
  void discard();
  void check(bool succeeded) const;

  std::string path;
  /// What `commit` replaces. Empty when writing directly.
  std::filesystem::path destination;
  /// Empty while the temporary file has no name.
  std::filesystem::path temporary;
  int descriptor = -1;
};

/// Fails if writing `output` would replace `other`, under any name. An empty path is no file.
void requireDifferentFiles(const std::string &output, const std::string &other);

} // namespace tensmith::tools
