#include "compiler/base/MappedFile.h"

#include "compiler/base/CompileError.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fmt/format.h>

namespace tensmith {

MappedFile mapFile(const std::string &path) {
  // A pipe or a device may never end.
  bool isRegular = true;
  std::error_code error = llvm::sys::fs::is_regular_file(path, isRegular);
  if (!error && !isRegular)
    throw CompileError(fmt::format("{}: not a regular file", path));
  auto buffer =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    throw CompileError(fmt::format("{}: {}", path, buffer.getError().message()));
  std::string_view bytes = (*buffer)->getBuffer();
  return {bytes, std::move(*buffer)};
}

} // namespace tensmith
