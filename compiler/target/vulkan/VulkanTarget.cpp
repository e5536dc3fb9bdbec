// The stages of the target: `configure` rewrites the graph, `translate` runs a kernel's template,
// and `link` lowers all the kernels to SPIR-V and writes the executable.
#include "compiler/target/vulkan/VulkanTarget.h"

#include "compiler/target/gpu/ShaderBackend.h"
#include "compiler/target/metal/ToMetal.h"
#include "compiler/target/vulkan/Lower.h"
#include "compiler/target/vulkan/Reflect.h"
#include "compiler/target/vulkan/ShaderWriter.h"

#include <set>

using namespace mlir;

namespace tensmith::vulkan {
namespace {

struct Settings {
  Environment environment;
  bool bindsByAddress;
  int debugLevel;
  bool isMetal = false;
};

class VulkanBackend final : public gpu::ShaderBackend {
public:
  explicit VulkanBackend(Settings settings)
      : ShaderBackend(settings.debugLevel, "SPIR-V; compile GLSL with `glslangValidator -V`"),
        settings(std::move(settings)) {}

  Description describe() const override {
    return {settings.environment.name,
            settings.isMetal ? "metal" : "vulkan",
            {features.begin(), features.end()}};
  }

  Schedule translate(const Kernel &kernel) override {
    // The least that a device has, less the address of the table of buffers.
    constexpr size_t kMostConstants = 30;
    func::FuncOp function = kernel.function;
    if (kernel.symbols.size() > kMostConstants)
      throw CompileError(fmt::format("{}a kernel depends on {} sizes, past the limit of {}",
                                     graph::errorPrefixOf(function.getLoc()), kernel.symbols.size(),
                                     kMostConstants));
    // Many devices have no more descriptors than this, one of which may be for scratch memory.
    constexpr size_t kMostDescriptors = 32;
    bool bindsByAddress =
        settings.bindsByAddress ||
        (!settings.isMetal && function.getNumArguments() - kernel.rowBuffers >= kMostDescriptors);
    TranslatedKernel translated = translateKernel(kernel, settings.environment, bindsByAddress);
    const gpu::Machine &machine = settings.environment.machine;
    schema::EntryPointT &entry =
        addGenerated(kernel, translated.resources, std::move(translated.module));
    entry.subgroup_size = translated.usesSubgroups ? machine.subgroupSize : 0;
    if (translated.usesMatrices)
      entry.matrix_shape = {uint32_t(machine.matrix->rows), uint32_t(machine.matrix->columns),
                            uint32_t(machine.matrix->depth)};
    entry.is_indirect = bindsByAddress;
    return translated.resources.schedule;
  }

  std::vector<std::byte> link(const Progress &progress) override {
    lowerAll(progress, prepareLowering, [&](size_t n) {
      std::vector<uint32_t> &words = executable.shaders[n]->spirv;
      words = lowerToSpirv(*kernels[n].module, settings.environment, debugLevel >= 2);
      return !words.empty();
    });
    for (auto [kernel, shader, entry] :
         llvm::zip(kernels, executable.shaders, executable.entry_points)) {
      for (const std::string &feature : featuresOf(shader->spirv))
        features.insert(feature);
      if (kernel.module)
        addStage(*entry, "spirv", *kernel.module);
      if (settings.isMetal) {
        metal::Source source =
            metal::toMetal(std::exchange(shader->spirv, {}), entry->function, entry->writes.size());
        std::tie(shader->metal, entry->function) = std::tie(source.text, source.function);
      }
    }
    return pack();
  }

  void dumpFiles(function_ref<void(const std::string &, StringRef)> write) const override {
    for (auto [kernel, shader] : llvm::zip(kernels, executable.shaders)) {
      std::string name = kernel.fileName();
      if (kernel.module)
        write(name + ".spirv.mlir", gpu::textOf(kernel.module.get()));
      if (settings.isMetal)
        write(name + ".metal", shader->metal);
      else
        write(name + ".spv",
              {reinterpret_cast<const char *>(shader->spirv.data()), 4 * shader->spirv.size()});
    }
  }

protected:
  std::optional<gpu::UserShader> readUserShader(const std::string &path) const override {
    return readSpirv(path);
  }

private:
  Settings settings;
  std::set<std::string> features;
};

std::unique_ptr<Target> targetFor(const Settings &settings, const CompileOptions &options) {
  return gpu::createGpuTarget(settings.environment.machine, options,
                              [=] { return std::make_unique<VulkanBackend>(settings); });
}

} // namespace

std::unique_ptr<Target> createVulkanTarget(std::string_view details,
                                           const CompileOptions &options) {
  return targetFor({findEnvironment(details), options.bindsByAddress, options.debugLevel}, options);
}

std::unique_ptr<Target> createMetalTarget(std::string_view details, const CompileOptions &options) {
  if (!details.empty())
    throw CompileError(fmt::format("target metal takes nothing after a colon, got {:?}", details));
  Environment environment = environmentOfTriple("m1");
  environment.name = "metal";
  // A Metal function cannot have two views of one buffer, so every access is of a word.
  environment.machine.accessBytes = gpu::kWordBytes;
  environment.hasStorage8 = environment.hasStorage16 = environment.hasFloatControls = false;
  return targetFor({environment, false, options.debugLevel, true}, options);
}

} // namespace tensmith::vulkan
