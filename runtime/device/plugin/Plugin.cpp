#include "runtime/device/plugin/Plugin.h"

#include "runtime/base/Platform.h"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <string_view>
#include <unistd.h>

namespace tensmith::runtime {
namespace {

bool isComplete(const tensmith_plugin &plugin) {
  const tensmith_plugin_device *device = plugin.device;
  return (!plugin.target || plugin.target->link) &&
         (!device || (device->load && device->launch && device->unload));
}

Status open(const char *path, const tensmith_plugin *&plugin) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  auto *found = static_cast<const tensmith_plugin *>(
      library ? dlsym(library, "tensmith_plugin_definition") : nullptr);
  if (!found)
    return Status::error(TENSMITH_IO_ERROR, "cannot load a plugin: %s", dlerror());
  if (found->version != TENSMITH_PLUGIN_VERSION)
    return Status::error(TENSMITH_UNSUPPORTED, "%s: the plugin has version %u, not %d", path,
                         found->version, TENSMITH_PLUGIN_VERSION);
  if (!isComplete(*found))
    return Status::error(TENSMITH_UNSUPPORTED, "%s: the plugin lacks a function", path);
  plugin = found;
  return {};
}

} // namespace

Status findPlugin(const char *name, const tensmith_plugin *&plugin) {
  plugin = nullptr;
  const char *variable = environmentVariable("TENSMITH_PLUGIN_PATH");
  if (!variable || std::strchr(name, '/'))
    return {};
  for (std::string_view folders = variable; !folders.empty();) {
    std::string_view folder = folders.substr(0, folders.find(':'));
    folders.remove_prefix(std::min(folder.size() + 1, folders.size()));
    Message path;
    path.append("%.*s/tensmith-%s.so", TENSMITH_TEXT(folder), name);
    if (!folder.empty() && access(path.str(), F_OK) == 0)
      return open(path.str(), plugin);
  }
  return {};
}

} // namespace tensmith::runtime
