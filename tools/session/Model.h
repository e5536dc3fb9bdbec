// Gets from a path on the command line to a module: by loading it, or by compiling it.
#pragma once

#include "compiler/base/CompileOptions.h"
#include "tools/session/Handles.h"
#include "tools/support/MemoryFile.h"

#include <optional>
#include <string>

namespace tensmith::tools {

struct ModelOptions {
  std::string path;
  /// Null in a tool built without the compiler.
  Compiler compiler = nullptr;
  CompileOptions compile;
  /// If its path is set, the model's weights go to this file, and the module names them.
  ParameterFile exportTo;
  /// For the static loader. The header goes beside it, and the symbols take its name.
  std::string objectPath;
  /// Whether the file must be a module, whatever it looks like.
  bool isCompiled = false;
};

/// Whether `path` is a regular file with these first bytes.
bool startsWith(const std::string &path, std::string_view magic);

/// Compiles the model into a file, showing progress on a terminal. The path may be empty if there
/// is an `objectPath`.
void compileToFile(const ModelOptions &options, const std::string &outputPath);

/// A module file, or a model compiled in memory.
class LoadedModule {
public:
  explicit LoadedModule(const ModelOptions &options);

  const tensmith_module *get() const { return module.get(); }

private:
  std::optional<MemoryFile> compiled;
  Handle<tensmith_module> module;
};

} // namespace tensmith::tools
