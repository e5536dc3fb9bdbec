#include "compiler/target/plugin/PluginTarget.h"

#include "compiler/base/CompileError.h"
#include "compiler/codegen/cpu/Templates.h"
#include "compiler/target/cpu/Configure.h"
#include "compiler/target/cpu/Link.h"
#include "runtime/device/plugin/Plugin.h"

using namespace mlir;

namespace tensmith {
namespace {

struct Plugin {
  std::string name, options;
  const tensmith_plugin_target &target;

  cpu::Machine machine() const {
    return {target.vector_bytes, target.vector_registers, true, target.l1_bytes, target.l2_bytes};
  }
  [[noreturn]] void fail(std::string_view cause) const {
    throw CompileError(fmt::format("target {}: {}", name, cause));
  }
};

struct Link : tensmith_plugin_link {
  mutable std::vector<std::byte> executable;

  static void append(const tensmith_plugin_link *link, const void *data, size_t bytes) noexcept {
    llvm::append_range(static_cast<const Link *>(link)->executable,
                       std::span(static_cast<const std::byte *>(data), bytes));
  }
};

class PluginBackend final : public Backend {
public:
  explicit PluginBackend(Plugin plugin) : plugin(std::move(plugin)) {}

  Description describe() const override {
    return {plugin.name + (plugin.options.empty() ? "" : ":" + plugin.options), plugin.name};
  }

  Schedule translate(const Kernel &kernel) override {
    modules.emplace_back(ModuleOp::create(UnknownLoc::get(kernel.function->getContext())));
    return cpu::emitKernel(kernel, plugin.machine(), *modules.back());
  }

  void dump(llvm::raw_ostream &stream) const override {
    for (const OwningOpRef<ModuleOp> &module : modules)
      stream << module.get() << "\n";
  }

  std::vector<std::byte> link(const Progress &) override {
    if (modules.empty())
      return {};
    std::vector<std::string> texts;
    for (const OwningOpRef<ModuleOp> &module : modules)
      texts.push_back(cpu::printLlvmIr(module.get(), plugin.machine()));
    auto kernels = llvm::map_to_vector(texts, [](const std::string &text) { return text.c_str(); });
    Link link{{plugin.options.c_str(), kernels.size(), kernels.data(), Link::append}};
    if (const char *message = plugin.target.link(&link))
      plugin.fail(message);
    return std::move(link.executable);
  }

private:
  Plugin plugin;
  std::vector<OwningOpRef<ModuleOp>> modules;
};

class PluginTarget final : public Target {
public:
  explicit PluginTarget(Plugin plugin) : plugin(std::move(plugin)) {}

  void configure(func::FuncOp function) const override {
    cpu::configure(function, plugin.machine());
  }

  std::vector<std::unique_ptr<Backend>> createBackends() const override {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(std::make_unique<PluginBackend>(plugin));
    return backends;
  }

private:
  Plugin plugin;
};

} // namespace

std::unique_ptr<Target> findPluginTarget(std::string_view name, std::string_view options) {
  const tensmith_plugin *found = nullptr;
  if (runtime::Status status = runtime::findPlugin(std::string(name).c_str(), found); !status.ok())
    throw CompileError(status.message());
  if (!found || !found->target)
    return nullptr;
  Plugin plugin{std::string(name), std::string(options), *found->target};
  cpu::Machine machine = plugin.machine();
  if (!llvm::is_contained({16, 32, 64}, machine.vectorBytes) ||
      !llvm::is_contained({16, 32}, machine.vectorRegisters) || machine.l1Bytes < (16 << 10) ||
      machine.l2Bytes < (128 << 10))
    plugin.fail("its vectors, registers or caches are not as tensmith/plugin.h allows");
  return std::make_unique<PluginTarget>(std::move(plugin));
}

} // namespace tensmith
