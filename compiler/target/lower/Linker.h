// The tools that take files: the linker, in this process, and a folder for theirs.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallString.h"

#include <string>
#include <vector>

namespace tensmith {

/// Its methods throw CompileError.
class TemporaryDirectory {
public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory &) = delete;
  ~TemporaryDirectory();

  std::string file(const std::string &name) const { return (path + "/" + name).str(); }
  /// Gives the file's path.
  std::string write(const std::string &name, llvm::StringRef contents) const;

private:
  llvm::SmallString<128> path;
};

/// A shared ELF that needs nothing else.
std::vector<std::byte> linkShared(const TemporaryDirectory &directory,
                                  llvm::ArrayRef<std::string> objects);

} // namespace tensmith
