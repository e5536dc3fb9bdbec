// The stages of the target: `configure` rewrites the graph, `translate` runs a kernel's template,
// and `link` lowers all the kernels to SPIR-V and writes the executable.
#include "compiler/target/vulkan/VulkanTarget.h"

#include "compiler/codegen/gpu/Templates.h"
#include "compiler/target/metal/ToMetal.h"
#include "compiler/target/vulkan/Lower.h"
#include "compiler/target/vulkan/ShaderWriter.h"
#include "compiler/target/vulkan/UserShaders.h"
#include "format/ShaderAbi.h"
#include "format/Shaders_generated.h"

#include "llvm/Support/Parallel.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <mutex>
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

std::string textOf(Operation *op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, OpPrintingFlags().useLocalScope().assumeVerified());
  return text + "\n";
}

std::unique_ptr<schema::SourceLocationT> locationAt(std::string label, std::string file,
                                                    uint32_t line) {
  auto location = std::make_unique<schema::SourceLocationT>();
  std::tie(location->label, location->file, location->line) = std::tie(label, file, line);
  return location;
}

/// The file has no folder, so that a module does not depend on where it was compiled.
std::unique_ptr<schema::SourceLocationT> locationOf(Location location) {
  std::string place = graph::errorPrefixOf(location);
  StringRef file = StringRef(place).split(": ").first;
  uint32_t line = 0;
  if (SmallVector<StringRef> groups; llvm::Regex("^(.*):([0-9]+):[0-9]+$").match(file, &groups)) {
    file = groups[1];
    groups[2].getAsInteger(10, line);
  }
  return locationAt(graph::labelOf(location), llvm::sys::path::filename(file).str(), line);
}

class VulkanBackend final : public Backend {
public:
  explicit VulkanBackend(Settings settings) : settings(std::move(settings)) {}

  Description describe() const override {
    return {settings.environment.name,
            settings.isMetal ? "metal" : "vulkan",
            {features.begin(), features.end()}};
  }

  Conventions conventions() const override {
    return {kBindingAlignment, RowStages::Statistics, true, gpu::kMostElements};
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
    const gpu::Resources &resources = translated.resources;
    schema::EntryPointT &entry =
        addEntry(function.getName().str(), function.getName().str(), function.getLoc());
    entry.workgroup_size = {uint32_t(resources.threads), 1, 1};
    entry.subgroup_size = translated.usesSubgroups ? machine.subgroupSize : 0;
    entry.shared_bytes = resources.sharedBytes;
    if (translated.usesMatrices)
      entry.matrix_shape = {uint32_t(machine.matrix->rows), uint32_t(machine.matrix->columns),
                            uint32_t(machine.matrix->depth)};
    entry.writes = translated.writes;
    entry.constant_count = kernel.symbols.size();
    entry.has_scratch = translated.writes.size() + kernel.rowBuffers > function.getNumArguments();
    entry.is_indirect = bindsByAddress;
    addStage(entry, "configured", function);
    kernels.back().module = std::move(translated.module);
    addStage(entry, "translated", *kernels.back().module);
    return resources.schedule;
  }

  bool addKernelFile(const std::string &path) override {
    if (isShaderFile(path))
      linked.push_back(&shaderAt(path));
    return isShaderFile(path);
  }

  std::optional<UserLaunch> useKernel(graph::CallOp call) override {
    auto found = llvm::find_if(linked, [&](const UserShader *shader) {
      return shader->entryPoints.contains(call.getCallee().str());
    });
    if (!call.getDispatch() && found == linked.end())
      return std::nullopt;
    const UserShader &shader = call.getDispatch()
                                   ? shaderAt(call.getDispatch()->getAs<StringAttr>("file").str())
                                   : **found;
    CheckedCall checked = checkCall(call, shader);
    UserLaunch &launch = checked.launch;
    // Calls share an entry only if they bind alike.
    auto [name, isNew] = userNames.try_emplace(
        std::tuple(shader.path, launch.name, checked.writes, launch.scalars.size()),
        fmt::format("{}_{}", launch.name, kernels.size()));
    launch.name = name->second;
    if (isNew) {
      schema::EntryPointT &entry = addEntry(launch.name, call.getCallee().str(), call.getLoc());
      entry.workgroup_size = checked.workgroupSize;
      entry.writes = checked.writes;
      entry.constant_count = launch.scalars.size();
      entry.has_grid = true;
      executable.shaders.back()->spirv = shader.words;
    }
    return launch;
  }

  void dump(llvm::raw_ostream &stream) const override {
    for (const Unit &kernel : kernels)
      if (kernel.module)
        stream << textOf(kernel.module.get());
  }

  std::vector<std::byte> link(const Progress &progress) override {
    lowerAll(progress);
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
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::Shaders::Pack(builder, &executable));
    auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    return {bytes.begin(), bytes.end()};
  }

  void dumpFiles(function_ref<void(const std::string &, StringRef)> write) const override {
    for (auto [kernel, shader] : llvm::zip(kernels, executable.shaders)) {
      std::string name = kernel.name;
      std::ranges::replace(name, '/', '_');
      if (kernel.module)
        write(name + ".spirv.mlir", textOf(kernel.module.get()));
      if (settings.isMetal)
        write(name + ".metal", shader->metal);
      else
        write(name + ".spv",
              {reinterpret_cast<const char *>(shader->spirv.data()), 4 * shader->spirv.size()});
    }
  }

private:
  struct Unit {
    std::string name;
    /// Null for a user's shader.
    OwningOpRef<ModuleOp> module;
  };

  const UserShader &shaderAt(const std::string &path) {
    return userShaders.contains(path) ? userShaders.at(path) : userShaders[path] = readShader(path);
  }

  /// Each kernel has a shader to itself, which drivers compile fastest.
  schema::EntryPointT &addEntry(const std::string &name, const std::string &function,
                                Location location) {
    schema::EntryPointT &entry = *executable.entry_points.emplace_back(new schema::EntryPointT);
    entry.shader = kernels.size();
    entry.function = function;
    if (settings.debugLevel >= 1)
      entry.location = locationOf(location);
    executable.shaders.emplace_back(new schema::ShaderT);
    kernels.push_back({name});
    return entry;
  }

  void addStage(schema::EntryPointT &entry, const std::string &stage, Operation *code) {
    if (settings.debugLevel < 3)
      return;
    schema::SourceFileT &source = *executable.sources.emplace_back(new schema::SourceFileT);
    source.name = fmt::format("{}.{}.mlir", entry.function, stage);
    source.text = textOf(code);
    uint32_t line = StringRef(source.text).split(".func ").first.count('\n') + 1;
    entry.stage_locations.push_back(locationAt(stage, source.name, line));
  }

  void lowerAll(const Progress &progress) {
    auto first = llvm::find_if(kernels, [](const Unit &kernel) { return bool(kernel.module); });
    if (first == kernels.end())
      return;
    MLIRContext &context = *first->module->getContext();
    prepareLowering(context);
    std::string fault;
    ScopedDiagnosticHandler keepFault(&context,
                                      [&](Diagnostic &diagnostic) { fault = diagnostic.str(); });
    std::vector<Lowered> results(kernels.size());
    std::mutex mutex;
    size_t done = 0;
    llvm::parallelFor(0, kernels.size(), [&](size_t n) {
      if (kernels[n].module)
        results[n] =
            lowerToSpirv(*kernels[n].module, settings.environment, settings.debugLevel >= 2);
      if (std::scoped_lock lock(mutex); progress)
        progress(++done, kernels.size());
    });
    for (auto [kernel, result, shader] : llvm::zip(kernels, results, executable.shaders)) {
      if (!kernel.module)
        continue;
      if (result.words.empty())
        throw CompileError(!result.error.empty()
                               ? result.error
                               : fmt::format("internal error: kernel {}: {}", kernel.name, fault));
      shader->spirv = std::move(result.words);
    }
  }

  Settings settings;
  /// By ordinal, as are the executable's shaders and entry points.
  std::vector<Unit> kernels;
  schema::ShadersT executable;
  std::set<std::string> features;
  std::map<std::string, UserShader> userShaders;
  std::vector<const UserShader *> linked;
  std::map<std::tuple<std::string, std::string, std::vector<bool>, size_t>, std::string> userNames;
};

class VulkanTarget final : public Target {
public:
  explicit VulkanTarget(Settings settings) : settings(std::move(settings)) {}

  void configure(func::FuncOp function) const override {
    gpu::configure(function, settings.environment.machine);
  }

  std::vector<std::unique_ptr<Backend>> createBackends() const override {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(std::make_unique<VulkanBackend>(settings));
    return backends;
  }

private:
  Settings settings;
};

} // namespace

std::unique_ptr<Target> createVulkanTarget(std::string_view details,
                                           const CompileOptions &options) {
  return std::make_unique<VulkanTarget>(
      Settings{findEnvironment(details), options.bindsByAddress, options.debugLevel});
}

std::unique_ptr<Target> createMetalTarget(std::string_view details, const CompileOptions &options) {
  if (!details.empty())
    throw CompileError(fmt::format("target metal takes nothing after a colon, got {:?}", details));
  Environment environment = environmentOfTriple("m1");
  environment.name = "metal";
  // A Metal function cannot have two views of one buffer, so every access is of a word.
  environment.machine.accessBytes = gpu::kWordBytes;
  environment.hasStorage8 = environment.hasStorage16 = environment.hasFloatControls = false;
  return std::make_unique<VulkanTarget>(Settings{environment, false, options.debugLevel, true});
}

} // namespace tensmith::vulkan
