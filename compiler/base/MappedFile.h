#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tensmith {

/// A file's bytes, which stay valid for as long as a copy of `owner` lives.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Throws CompileError.
MappedFile mapFile(const std::string &path);

} // namespace tensmith
