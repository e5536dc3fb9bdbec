// A file of tensors, read from front to back.
#pragma once

#include "tools/values/HostTensor.h"

#include <cstdio>
#include <memory>
#include <string>

namespace tensmith::tools {

/// Never seeks, so a pipe will do. Its content, not its name, says what a file is.
class TensorFile {
public:
  explicit TensorFile(std::string path);

  const std::string &path() const { return filePath; }
  bool isNpy() const;
  bool isNpz() const;
  bool atEnd();

  HostTensor readArray();
  HostTensor readRaw(const TensorType &type);

private:
  size_t read(std::span<std::byte> bytes);
  size_t readFromFile(void *data, size_t size);

  std::string filePath;
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file;
  /// The first bytes, read ahead to recognize the format, and how many have been handed on.
  std::string head;
  size_t headUsed = 0;
};

} // namespace tensmith::tools
