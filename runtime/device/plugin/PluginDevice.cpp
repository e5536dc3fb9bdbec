#include "runtime/device/plugin/PluginDevice.h"

#include <cstring>

namespace tensmith::runtime {
namespace {

class PluginQueue final : public Queue {
public:
  PluginQueue(const tensmith_plugin_device &plugin, const char *name)
      : plugin(plugin), name(name) {}
  ~PluginQueue() override {
    if (isLoaded)
      plugin.unload(program);
  }

  Status load(const schema::Variant &variant) {
    Array<const char *> names;
    for (const flatbuffers::String *kernel : *variant.kernels())
      TENSMITH_TRY(names.append(kernel->c_str()));
    if (names.size() == 0)
      return {};
    tensmith_plugin_executable executable{variant.executable()->data(),
                                          variant.executable()->size(), names.size(), names.data()};
    if (const char *message = plugin.load(&executable, &program))
      return Status::error(TENSMITH_UNSUPPORTED, "cannot be loaded: %s", message);
    isLoaded = true;
    return {};
  }

  std::byte *allocate(size_t bytes) override {
    return static_cast<std::byte *>(allocateMemory(bytes));
  }
  void free(std::byte *memory) override { freeMemory(memory); }

  Status launch(const Launch &work) override {
    tensmith_plugin_launch launch{work.kernel,         work.tasks,          work.scratchBytes,
                                  work.buffers.size(), work.buffers.data(), work.scalars.size(),
                                  work.scalars.data()};
    return statusOf(plugin.launch(program, &launch));
  }

  Status copy(void *target, const void *source, size_t bytes) override {
    TENSMITH_TRY(wait());
    std::memmove(target, source, bytes);
    return {};
  }

  Status wait() override {
    return statusOf(isLoaded && plugin.wait ? plugin.wait(program) : nullptr);
  }

private:
  Status statusOf(const char *message) const {
    return message ? Status::error(TENSMITH_IO_ERROR, "device %s: %s", name, message) : Status();
  }

  const tensmith_plugin_device &plugin;
  const char *name;
  void *program = nullptr;
  bool isLoaded = false;
};

class PluginDevice final : public Device {
public:
  PluginDevice(const tensmith_plugin_device &plugin, const char *pluginName) : plugin(plugin) {
    name.append("%s", pluginName);
  }

  size_t threadCount() const override { return 1; }

  const char *kind() const override { return name.str(); }
  Status check(const schema::Variant &) const override { return {}; }

  Status createQueue(const Module &, const schema::Variant &variant,
                     std::unique_ptr<Queue> &queue) override {
    std::unique_ptr<PluginQueue> created;
    TENSMITH_TRY(make(created, plugin, name.str()));
    TENSMITH_TRY(created->load(variant));
    queue = std::move(created);
    return {};
  }

private:
  const tensmith_plugin_device &plugin;
  Message name;
};

} // namespace

Status createPluginDevice(const char *name, const tensmith_plugin_device &plugin,
                          std::unique_ptr<Device> &device) {
  std::unique_ptr<PluginDevice> created;
  TENSMITH_TRY(make(created, plugin, name));
  device = std::move(created);
  return {};
}

} // namespace tensmith::runtime
