#include "compiler/firmware/Steps.h"

#include <fmt/format.h>

namespace tensmith::firmware {
namespace {

constexpr const char *kHeader = R"(// Written by Tensmith, for the object of the same name.
#pragma once

#include <tensmith/tensmith.h>

#ifdef __cplusplus
extern "C" {{
#endif

/// For tensmith_module_load_static.
extern const tensmith_static_module {}_model;

#ifdef __cplusplus
}}
#endif
)";

constexpr const char *kArena = R"(
/// For tensmith_arena_set. It holds the module, a device, one context and its calls, if the caller
/// gives each output its storage.
#define {}_ARENA_BYTES {}
)";

constexpr const char *kNoArena = R"(
// There is no {}_ARENA_BYTES: the model's memory depends on its inputs or on outside weights.
// Compile it with --shape, or measure it with tensmith_arena_peak.
)";

std::string sizeMacros(std::string_view prefix, std::span<const package::TensorInfo> tensors) {
  std::string text;
  for (auto [n, tensor] : llvm::enumerate(tensors)) {
    uint64_t bytes = storageBytes(tensor.type);
    bool isFixed = llvm::all_of(tensor.dims, [&](const package::Dimension &dim) {
      const auto *size = std::get_if<int64_t>(&dim);
      bytes *= size ? *size : 0;
      return size != nullptr;
    });
    if (isFixed)
      text += fmt::format("#define {}_{}_BYTES {}\n", prefix, n, bytes);
  }
  return text;
}

} // namespace

std::string writeHeader(const std::string &prefix, const package::Package &package,
                        std::optional<uint64_t> arenaBytes) {
  std::string macro = llvm::StringRef(prefix).upper(), text = fmt::format(kHeader, prefix);
  text += arenaBytes ? fmt::format(kArena, macro, *arenaBytes) : fmt::format(kNoArena, macro);
  if (package.functions.size() == 1)
    text += "\n" + sizeMacros(macro + "_INPUT", package.functions[0].inputs) +
            sizeMacros(macro + "_OUTPUT", package.functions[0].outputs);
  return text;
}

} // namespace tensmith::firmware
