#include "tools/session/ShellText.h"

#include <fmt/format.h>

#include <filesystem>

namespace tensmith::tools {

std::string shellWord(std::string_view text) {
  std::string word = " '";
  for (char letter : text)
    word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

std::string shellFlags(const CompileOptions &options) {
  std::string flags;
  for (const std::string &target : options.targets)
    flags += shellWord("--target=" + target);
  for (const auto &[name, shape] : options.inputShapes) {
    std::vector<std::string> sizes;
    for (int64_t size : shape)
      sizes.push_back(size < 0 ? "?" : std::to_string(size));
    flags += shellWord(fmt::format("--shape={}={}", name, fmt::join(sizes, "x")));
  }
  for (const auto &[scope, path] : options.importParameters)
    flags += shellWord(fmt::format("--import-parameters={}{}{}", scope, scope.empty() ? "" : "=",
                                   std::filesystem::absolute(path).string()));
  for (const std::string &path : options.kernelFiles)
    flags += shellWord("--link=" + std::filesystem::absolute(path).string());
  if (options.allowsTf32 || options.precision != ElementType::F32)
    flags +=
        fmt::format(" --precision={}", options.allowsTf32 ? "tf32" : nameOf(options.precision));
  flags += options.exactIntegers ? " --exact-integers" : "";
  flags += options.loader == CompileOptions::Loader::System ? " --loader=system" : "";
  flags += options.bindsByAddress ? " --bindings=addresses" : "";
  flags += options.checksMemory ? " --check-memory" : "";
  return flags;
}

} // namespace tensmith::tools
