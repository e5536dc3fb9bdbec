#include "tools/session/Model.h"

#include "format/FileHeader.h"
#include "tools/support/Error.h"
#include "tools/support/OutputFile.h"
#include "tools/support/ProgressLine.h"

#include <filesystem>
#include <fstream>

namespace tensmith::tools {
namespace {

/// True of a damaged module too, so that the loader is the one to say what is wrong with it.
bool isModule(const std::string &path) {
  std::error_code ignored;
  // The rest of the magic is there to be changed by a transfer in text mode.
  std::array<char, 4> head = {};
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return std::equal(head.begin(), head.end(), kModuleMagic.begin()) || path.ends_with(".tsm");
}

bool hasCompileFlags(const CompileOptions &options) {
  return options.targets != CompileOptions().targets || !options.inputShapes.empty() ||
         !options.dumpDirectory.empty();
}

} // namespace

void compileToFile(const ModelOptions &options, const std::string &outputPath) {
  if (!options.compiler)
    fail("{}: not a module, and this tool has no compiler; use `tensmith compile` first",
         options.path);
  if (isModule(options.path))
    fail("{}: this is a compiled module already; compile the model that it came from",
         options.path);
  if (std::error_code ignored; std::filesystem::equivalent(options.path, outputPath, ignored))
    fail("{}: the module would overwrite the model", outputPath);

  OutputFile file(outputPath);
  ProgressLine progress;
  CompileOptions compile = options.compile;
  compile.progress = std::bind_front(&ProgressLine::update, &progress);
  options.compiler(options.path, compile, [&](auto bytes) { file.write(bytes); });
  file.commit();
}

LoadedModule::LoadedModule(const ModelOptions &options) {
  tensmith_module *loaded = nullptr;
  // The loader also says why a file cannot be opened.
  if (isModule(options.path) || (!options.compiler && !std::ifstream(options.path))) {
    if (hasCompileFlags(options.compile))
      fail<UsageError>("{} is compiled already; --target, --shape and --dump apply to a model",
                       options.path);
    check(tensmith_module_load_file(options.path.c_str(), &loaded));
  } else {
    compileToFile(options, compiled.emplace().path());
    std::span<const std::byte> bytes = compiled->contents();
    check(tensmith_module_load_memory(bytes.data(), bytes.size(), &loaded));
  }
  module.reset(loaded);
}

} // namespace tensmith::tools
