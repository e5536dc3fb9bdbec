#include "compiler/target/gpu/ShaderBackend.h"

#include "compiler/target/lower/Lowering.h"
#include "format/ShaderAbi.h"
#include "tensmith/tensmith.h"

#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

namespace tensmith::gpu {
namespace {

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

class GpuTarget final : public Target {
public:
  GpuTarget(const Machine &machine, Tuner tuner, std::function<std::unique_ptr<Backend>()> create)
      : machine(machine), tuner(std::move(tuner)), create(std::move(create)) {}

  void configure(func::FuncOp function) const override { gpu::configure(function, machine, tuner); }

  std::vector<std::unique_ptr<Backend>> createBackends() const override {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(create());
    return backends;
  }

private:
  Machine machine;
  Tuner tuner;
  std::function<std::unique_ptr<Backend>()> create;
};

} // namespace

std::string textOf(Operation *op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, OpPrintingFlags().useLocalScope().assumeVerified());
  return text + "\n";
}

std::string ShaderBackend::Unit::fileName() const {
  std::string plain = name;
  std::ranges::replace(plain, '/', '_');
  return plain;
}

Conventions ShaderBackend::conventions() const {
  return {kBindingAlignment, RowStages::Statistics, true, kMostElements};
}

const UserShader *ShaderBackend::shaderAt(const std::string &path) {
  const std::optional<UserShader> &shader =
      userShaders.contains(path) ? userShaders.at(path) : userShaders[path] = readUserShader(path);
  return shader ? &*shader : nullptr;
}

bool ShaderBackend::addKernelFile(const std::string &path) {
  const UserShader *shader = shaderAt(path);
  if (shader)
    linked.push_back(shader);
  return shader != nullptr;
}

std::optional<UserLaunch> ShaderBackend::useKernel(graph::CallOp call) {
  const UserShader *shader = nullptr;
  if (std::optional<DictionaryAttr> dispatch = call.getDispatch()) {
    auto files = dispatch->getAs<ArrayAttr>("files").getAsValueRange<StringAttr>();
    for (StringRef file : files)
      shader = shader ? shader : shaderAt(file.str());
    if (!shader)
      throw CompileError(fmt::format("{}: not {}", (*files.begin()).str(), userFormat));
  }
  for (const UserShader *candidate : linked)
    if (!shader && candidate->entryPoints.contains(call.getCallee().str()))
      shader = candidate;
  if (!shader)
    return std::nullopt;
  CheckedCall checked = checkCall(call, *shader);
  UserLaunch &launch = checked.launch;
  auto [name, isNew] =
      userNames.try_emplace(UserEntry(shader->path, launch.name, checked.workgroupSize,
                                      checked.writes, launch.scalars.size()),
                            fmt::format("{}_{}", launch.name, kernels.size()));
  launch.name = name->second;
  if (isNew) {
    schema::EntryPointT &entry = addEntry(launch.name, call.getCallee().str(), call.getLoc());
    entry.workgroup_size = checked.workgroupSize;
    entry.writes = checked.writes;
    entry.constant_count = launch.scalars.size();
    entry.has_grid = true;
    *executable.shaders.back() = shader->code;
  }
  return launch;
}

void ShaderBackend::dump(llvm::raw_ostream &stream) const {
  for (const Unit &kernel : kernels)
    if (kernel.module)
      stream << textOf(kernel.module.get());
}

schema::EntryPointT &ShaderBackend::addEntry(const std::string &name, const std::string &function,
                                             Location location) {
  schema::EntryPointT &entry = *executable.entry_points.emplace_back(new schema::EntryPointT);
  entry.shader = kernels.size();
  entry.function = function;
  if (debugLevel >= 1)
    entry.location = locationOf(location);
  executable.shaders.emplace_back(new schema::ShaderT);
  kernels.push_back({name});
  return entry;
}

schema::EntryPointT &ShaderBackend::addGenerated(const Kernel &kernel, const Resources &resources,
                                                 OwningOpRef<ModuleOp> module) {
  func::FuncOp function = kernel.function;
  schema::EntryPointT &entry =
      addEntry(function.getName().str(), function.getName().str(), function.getLoc());
  entry.workgroup_size = {uint32_t(resources.threads), 1, 1};
  entry.shared_bytes = resources.sharedBytes;
  for (Value argument : function.getArguments().drop_back(kernel.rowBuffers))
    entry.writes.push_back(llvm::any_of(argument.getUsers(), llvm::IsaPred<graph::WriteOp>));
  entry.has_scratch = resources.hasScratch;
  if (resources.hasScratch)
    entry.writes.push_back(true);
  entry.constant_count = kernel.symbols.size() + resources.schedule.constants.size();
  addStage(entry, "configured", function);
  kernels.back().module = std::move(module);
  addStage(entry, "translated", *kernels.back().module);
  return entry;
}

void ShaderBackend::addStage(schema::EntryPointT &entry, const std::string &stage,
                             Operation *code) {
  if (debugLevel < 3)
    return;
  schema::SourceFileT &source = *executable.sources.emplace_back(new schema::SourceFileT);
  source.name = fmt::format("{}.{}.mlir", entry.function, stage);
  source.text = textOf(code);
  uint32_t line = StringRef(source.text).split(".func ").first.count('\n') + 1;
  entry.stage_locations.push_back(locationAt(stage, source.name, line));
}

void ShaderBackend::lowerAll(const Progress &progress, function_ref<void(MLIRContext &)> prepare,
                             function_ref<bool(size_t)> lower) {
  auto first = llvm::find_if(kernels, [](const Unit &kernel) { return bool(kernel.module); });
  if (first == kernels.end())
    return;
  prepare(*first->module->getContext());
  lowerInParallel(*first->module->getContext(), kernels.size(), progress,
                  [&](size_t n) { return !kernels[n].module || lower(n); });
}

std::vector<std::byte> ShaderBackend::pack() const {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Shaders::Pack(builder, &executable));
  auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

std::unique_ptr<Target> createGpuTarget(const Machine &machine, const CompileOptions &options,
                                        std::function<std::unique_ptr<Backend>()> createBackend) {
  return std::make_unique<GpuTarget>(machine, options.tuner, std::move(createBackend));
}

std::optional<std::string> targetOfLocalDevice(const std::string &name) {
  struct Search {
    const std::string &name;
    std::optional<std::string> details;
  } search{name};
  auto visit = [](void *user, const tensmith_device_info *device) {
    if (auto *wanted = static_cast<Search *>(user); wanted->name == device->name)
      wanted->details = StringRef(device->target).split(':').second;
  };
  tensmith_device_list(visit, &search);
  return search.details;
}

} // namespace tensmith::gpu
