#include "compiler/target/cpu/CpuTarget.h"

#include "compiler/codegen/cpu/Templates.h"
#include "compiler/target/cpu/Configure.h"
#include "compiler/target/cpu/HalfRoutines.h"
#include "compiler/target/cpu/Link.h"
#include "compiler/target/cpu/UserObjects.h"

using namespace mlir;

namespace tensmith::cpu {
namespace {

class CpuBackend final : public Backend {
public:
  explicit CpuBackend(Processor processor) : processor(std::move(processor)) {}

  Description describe() const override {
    return {"cpu:" + processor.level, "cpu", processor.features};
  }

  Schedule translate(const Kernel &kernel) override {
    modules.emplace_back(ModuleOp::create(UnknownLoc::get(kernel.function->getContext())));
    return emitKernel(kernel, processor.machine, *modules.back());
  }

  void addKernelFile(const std::string &path) override {
    userKernels.merge(kernelsInObject(path, processor));
    userObjects.push_back(path);
  }

  bool hasUserKernel(std::string_view name) const override {
    return userKernels.contains(std::string(name));
  }

  void dump(llvm::raw_ostream &stream) const override {
    for (const OwningOpRef<ModuleOp> &module : modules)
      stream << module.get() << "\n";
  }

  std::vector<std::byte> link(const Progress &progress) override {
    if (!modules.empty() && !llvm::is_contained(processor.features, "f16c"))
      modules.push_back(createHalfRoutines(*modules.front()->getContext()));
    return compileAndLink(modules, userObjects, processor, progress);
  }

private:
  Processor processor;
  /// One for each kernel, so that they compile in parallel.
  std::vector<OwningOpRef<ModuleOp>> modules;
  std::vector<std::string> userObjects;
  std::set<std::string> userKernels;
};

class CpuTarget final : public Target {
public:
  explicit CpuTarget(std::vector<Processor> processors) : processors(std::move(processors)) {}

  void configure(func::FuncOp function) const override {
    cpu::configure(function, processors.front().machine);
  }

  std::vector<std::unique_ptr<Backend>> createBackends() const override {
    std::vector<std::unique_ptr<Backend>> backends;
    for (const Processor &processor : processors)
      backends.push_back(std::make_unique<CpuBackend>(processor));
    return backends;
  }

private:
  std::vector<Processor> processors;
};

} // namespace

std::unique_ptr<Target> createCpuTarget(std::string_view processor) {
  return std::make_unique<CpuTarget>(findProcessors(processor));
}

} // namespace tensmith::cpu
