// The files that `--import` names: modules and shared libraries that supply declared functions.
#pragma once

#include "tools/session/Model.h"

#include <deque>

namespace tensmith::tools {

class LoadedWeights;

class ImportFiles {
public:
  /// A module among `paths` runs with the device and the parameters of `shared`, and can import
  /// from the files before it.
  ImportFiles(const LoadedWeights &shared, const std::vector<std::string> &paths,
              Compiler compiler);
  ImportFiles(const ImportFiles &) = delete;
  ~ImportFiles();

  /// It must not outlive this.
  Handle<tensmith_context> createContext(const tensmith_module *module,
                                         const tensmith_weights *weights) const;

private:
  struct File {
    /// Stays loaded for good.
    void *library = nullptr;
    std::optional<LoadedModule> module;
    Handle<tensmith_weights> weights;
    Handle<tensmith_context> context;

    std::optional<tensmith_import> find(const std::string &function) const;
  };

  tensmith_device *device;
  std::deque<File> files;
};

} // namespace tensmith::tools
