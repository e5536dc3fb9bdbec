#include "compiler/target/Registry.h"

#include "compiler/base/CompileError.h"
#include "compiler/base/Spelling.h"
#include "compiler/target/cpu/CpuTarget.h"
#include "compiler/target/cuda/CudaTarget.h"
#include "compiler/target/plugin/PluginTarget.h"
#include "compiler/target/portable/PortableTarget.h"
#include "compiler/target/rocm/RocmTarget.h"
#include "compiler/target/vulkan/VulkanTarget.h"

namespace tensmith {
namespace {

struct Plugin {
  std::string_view name, examples;
  /// Takes what follows the name and a colon.
  std::unique_ptr<Target> (*create)(std::string_view details, const CompileOptions &);
};

constexpr Plugin kPlugins[] = {
    {"cpu", "cpu, cpu:x86-64, cpu:aarch64, cpu:riscv64, cpu:TRIPLE", cpu::createCpuTarget},
    {"portable", "portable", portable::createPortableTarget},
    {"cuda", "cuda, cuda:sm_NN", cuda::createCudaTarget},
    {"rocm", "rocm:CHIP", rocm::createRocmTarget},
    {"vulkan", "vulkan, vulkan:local, vulkan:TRIPLE", vulkan::createVulkanTarget},
    {"metal", "metal", vulkan::createMetalTarget},
};

} // namespace

std::unique_ptr<Target> createTarget(std::string_view name, const CompileOptions &options) {
  auto [spelled, details] = llvm::StringRef(name).trim().split(':');
  // The device of this target has that name.
  std::string kind = spelled.equals_insensitive("hip") ? "rocm" : spelled.lower();
  std::vector<std::string_view> names, examples;
  for (const Plugin &plugin : kPlugins) {
    if (plugin.name == kind)
      return plugin.create(details, options);
    names.push_back(plugin.name);
    examples.push_back(plugin.examples);
  }
  if (std::unique_ptr<Target> outside = findPluginTarget(kind, details))
    return outside;
  throw CompileError(fmt::format("unknown target {:?}{}; the targets are: {}", name,
                                 suggestion(kind, names), fmt::join(examples, ", ")));
}

} // namespace tensmith
