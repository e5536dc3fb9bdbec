#include "compiler/CompileError.h"
#include "compiler/target/cpu/CpuTarget.h"
#include "compiler/target/plugin/PluginTarget.h"

namespace tensmith {
namespace {

struct Plugin {
  std::string_view name, examples;
  /// Takes what follows the name and a colon.
  std::unique_ptr<Target> (*create)(std::string_view options);
};

constexpr Plugin kPlugins[] = {
    {"cpu", "cpu, cpu:x86-64, cpu:x86-64-v2 to -v4", cpu::createCpuTarget}};

} // namespace

std::unique_ptr<Target> createTarget(std::string_view name) {
  std::string lowered = llvm::StringRef(name).trim().lower(), known;
  auto [kind, options] = llvm::StringRef(lowered).split(':');
  for (const Plugin &plugin : kPlugins) {
    if (plugin.name == std::string_view(kind))
      return plugin.create(options);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", plugin.examples);
  }
  if (std::unique_ptr<Target> outside = findPluginTarget(kind, options))
    return outside;
  throw CompileError(fmt::format("unknown target {:?}; the targets are: {}", name, known));
}

} // namespace tensmith
