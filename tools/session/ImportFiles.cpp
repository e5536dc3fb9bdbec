#include "tools/session/ImportFiles.h"

#include "tools/session/Session.h"

#include <dlfcn.h>
#include <filesystem>
#include <link.h>

namespace tensmith::tools {
namespace {

/// `dlsym` alone would also find what the library itself links, such as libc's `exp`.
void *findOwnSymbol(void *library, const std::string &name) {
  void *symbol = dlsym(library, name.c_str());
  link_map *own = nullptr, *found = nullptr;
  Dl_info ignored;
  bool isOwn = symbol && dlinfo(library, RTLD_DI_LINKMAP, static_cast<void *>(&own)) == 0 &&
               dladdr1(symbol, &ignored, reinterpret_cast<void **>(&found), RTLD_DL_LINKMAP) &&
               found == own;
  return isOwn ? symbol : nullptr;
}

} // namespace

ImportFiles::ImportFiles(const LoadedWeights &shared, const std::vector<std::string> &paths,
                         Compiler compiler)
    : device(shared.device()) {
  for (const std::string &path : paths) {
    File &file = files.emplace_back();
    if (startsWith(path, ELFMAG)) {
      file.library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (!file.library)
        fail("{}", dlerror());
      continue;
    }
    const tensmith_module *module = file.module.emplace(ModelOptions{path, compiler}).get();
    withPlace(path, [&] {
      file.weights = shared.prepareFor(module);
      file.context = createContext(module, file.weights.get());
    });
  }
}

ImportFiles::~ImportFiles() {
  while (!files.empty())
    files.pop_back();
}

std::optional<tensmith_import> ImportFiles::File::find(const std::string &function) const {
  tensmith_import import{.context = context.get()};
  if (library)
    import.native = reinterpret_cast<tensmith_native_function *>(findOwnSymbol(library, function));
  else if (context)
    tensmith_status_free(
        tensmith_module_find_function(module->get(), function.c_str(), &import.function));
  return import.native || import.function ? std::optional(import) : std::nullopt;
}

Handle<tensmith_context> ImportFiles::createContext(const tensmith_module *module,
                                                    const tensmith_weights *weights) const {
  std::vector<tensmith_import> imports;
  for (size_t n = 0; const char *name = tensmith_module_import(module, n); ++n) {
    // Programs for IREE put a module's name and a dot before the function's.
    std::string whole = name, last = whole.substr(whole.rfind('.') + 1);
    for (const std::string &spelling : {whole, last})
      for (const File &file : files)
        if (std::optional<tensmith_import> import = file.find(spelling))
          imports.emplace_back(*import).name = name;
  }
  tensmith_context_options options{weights, imports.data(), imports.size()};
  tensmith_context *created = nullptr;
  check(tensmith_context_create_with_options(module, device, &options, &created));
  return Handle<tensmith_context>(created);
}

} // namespace tensmith::tools
