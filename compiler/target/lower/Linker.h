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

/// A shared ELF that needs nothing else. `flags` are more of the linker's.
std::vector<std::byte> linkShared(const TemporaryDirectory &directory,
                                  llvm::ArrayRef<std::string> objects,
                                  llvm::ArrayRef<std::string> flags = {"--strip-all"});

/// One object with all that `objects` have.
std::vector<std::byte> linkRelocatable(const TemporaryDirectory &directory,
                                       llvm::ArrayRef<std::string> objects);

/// One object with `symbol` and what that needs. Nothing else in it can clash with a program's own
/// symbols: only common ones stay global, and the last link merges those.
std::vector<std::byte> linkHiding(const TemporaryDirectory &directory,
                                  llvm::ArrayRef<std::string> objects, const std::string &symbol);

} // namespace tensmith
