#include "compiler/target/cpu/CpuTarget.h"

#include "compiler/codegen/cpu/Templates.h"
#include "compiler/target/cpu/Configure.h"
#include "compiler/target/cpu/Link.h"
#include "compiler/target/cpu/UseIntegers.h"
#include "compiler/target/cpu/UserObjects.h"
#include "compiler/target/cpu/WidenHalves.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

class CpuBackend final : public Backend {
public:
  CpuBackend(Processor processor, Loader loader)
      : processor(std::move(processor)), loader(loader) {}

  Description describe() const override {
    std::string name = "cpu:" + processor.name;
    for (const std::string &extension : processor.extensions)
      name += "+" + extension;
    return {name, "cpu", processor.features,
            loader == Loader::System   ? "system"
            : loader == Loader::Static ? "static"
                                       : ""};
  }

  Conventions conventions() const override {
    return {.mostElements = processor.machine.indexBits < 64 ? kMostNarrowElements : INT64_MAX};
  }

  Schedule translate(const Kernel &kernel) override {
    modules.emplace_back(ModuleOp::create(UnknownLoc::get(kernel.function->getContext())));
    return emitKernel(kernel, processor.machine, *modules.back());
  }

  bool addKernelFile(const std::string &path) override {
    if (!isObjectFile(path))
      return false;
    userKernels.merge(kernelsInObject(path, processor));
    userObjects.push_back(path);
    return true;
  }

  std::optional<UserLaunch> useKernel(graph::CallOp call) override {
    if (!userKernels.contains(call.getCallee().str()) || call.getDispatch())
      return std::nullopt;
    auto rowsOf = [](Value result) {
      return graph::shapeOf(result).empty() ? 1 : graph::shapeOf(result).front();
    };
    if (!llvm::all_equal(llvm::map_to_vector(call.getResults(), rowsOf)))
      throw CompileError(fmt::format("the results of kernel {:?} must share their first dimension",
                                     call.getCallee().str()));
    return UserLaunch{call.getCallee().str(),
                      call.getResults().empty() ? 1 : rowsOf(call.getResult(0)),
                      graph::dimensionsOf(call)};
  }

  void dump(llvm::raw_ostream &stream) const override {
    for (const OwningOpRef<ModuleOp> &module : modules)
      stream << module.get() << "\n";
  }

  std::vector<std::byte> link(const Progress &progress) override {
    return linked = compileAndLink(modules, userObjects, processor, loader, progress);
  }

  void dumpFiles(function_ref<void(const std::string &, StringRef)> write) const override {
    if (!linked.empty())
      write(loader == Loader::Static ? "kernels.o" : "kernels.so",
            {reinterpret_cast<const char *>(linked.data()), linked.size()});
  }

private:
  Processor processor;
  Loader loader;
  /// One for each kernel, so that they compile in parallel.
  std::vector<OwningOpRef<ModuleOp>> modules;
  std::vector<std::string> userObjects;
  std::set<std::string> userKernels;
  std::vector<std::byte> linked;
};

class CpuTarget final : public Target {
public:
  CpuTarget(std::vector<Processor> processors, Loader loader)
      : processors(std::move(processors)), loader(loader) {}

  bool isMicrocontroller() const override { return processors.front().machine.isMicrocontroller; }

  bool chooseArithmetic(func::FuncOp function) const override {
    bool hasWidened = widenHalves(function);
    return useIntegers(function, processors.front().machine) || hasWidened;
  }

  void configure(func::FuncOp function) const override {
    used = used | cpu::configure(function, processors.front().machine);
  }

  std::vector<std::unique_ptr<Backend>> createBackends() const override {
    std::vector<std::unique_ptr<Backend>> backends;
    for (const Processor &processor : withExtensions(processors, used))
      backends.push_back(std::make_unique<CpuBackend>(processor, loader));
    return backends;
  }

private:
  std::vector<Processor> processors;
  Loader loader;
  /// By the functions that have been configured.
  mutable Arithmetic used;
};

} // namespace

std::unique_ptr<Target> createCpuTarget(std::string_view processor, const CompileOptions &options) {
  std::vector<Processor> processors = findProcessors(StringRef(processor).lower());
  for (Processor &each : processors) {
    // That instruction flushes subnormal numbers, so it waits to be asked for.
    each.machine.hasBF16Dot &= options.precision == ElementType::BF16;
    each.machine.roundsRows = options.precision == ElementType::I16 && each.machine.isa == Isa::X86;
  }
  return std::make_unique<CpuTarget>(processors, options.loader);
}

} // namespace tensmith::cpu
