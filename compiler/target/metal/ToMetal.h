#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tensmith::metal {

struct Source {
  std::string text, function;
};

/// Binding `n` becomes buffer `n`, and the push constants buffer `bindings`. Throws CompileError.
Source toMetal(const std::vector<uint32_t> &spirv, const std::string &entryPoint,
               uint32_t bindings);

} // namespace tensmith::metal
