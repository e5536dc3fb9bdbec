#include "compiler/target/cuda/CudaTarget.h"

#include "compiler/target/cuda/Lower.h"
#include "compiler/target/cuda/PtxWriter.h"
#include "compiler/target/cuda/UserPtx.h"
#include "compiler/target/gpu/ShaderBackend.h"
#include "compiler/target/lower/Lowering.h"

using namespace mlir;

namespace tensmith::cuda {
namespace {

class CudaBackend final : public gpu::ShaderBackend {
public:
  CudaBackend(Chip chip, int debugLevel)
      : ShaderBackend(debugLevel, "PTX; compile CUDA with `nvcc --ptx`"), chip(std::move(chip)) {}

  Description describe() const override {
    std::string name = fmt::format("sm_{}", chip.capability);
    return {"cuda:" + name, "cuda", {chip.machine.isHopper ? chip.ptxTarget : name}};
  }

  Schedule translate(const Kernel &kernel) override {
    gpu::Resources &own = resources[kernels.size()];
    OwningOpRef<ModuleOp> module = PtxWriter(kernel, chip).write(chip.machine, own);
    schema::EntryPointT &entry = addGenerated(kernel, own, std::move(module));
    entry.starts_early = chip.startsEarly();
    entry.persistent_multiple = own.isPersistent ? own.cluster : 0;
    for (const gpu::TensorMap &map : own.tensorMaps) {
      schema::TensorMapT &recorded = *entry.tensor_maps.emplace_back(new schema::TensorMapT);
      std::tie(recorded.binding, recorded.box) = std::tie(map.buffer, map.box);
    }
    return own.schedule;
  }

  std::vector<std::byte> link(const Progress &progress) override {
    Assembler assembler(chip);
    for (auto [kernel, shader] : llvm::zip(kernels, executable.shaders))
      if (!kernel.module)
        shader->binary = assembler.assemble(kernel.fileName(), shader->ptx);
    lowerAll(progress, prepareForLlvm, [&](size_t n) {
      schema::ShaderT &shader = *executable.shaders[n];
      shader.ptx = lowerToPtx(*kernels[n].module, resources.at(n), chip);
      if (!shader.ptx.empty())
        shader.binary = assembler.assemble(kernels[n].fileName(), shader.ptx);
      return !shader.ptx.empty();
    });
    return pack();
  }

  void dumpFiles(function_ref<void(const std::string &, StringRef)> write) const override {
    for (auto [kernel, shader] : llvm::zip(kernels, executable.shaders)) {
      write(kernel.fileName() + ".ptx", shader->ptx);
      if (!shader->binary.empty())
        write(kernel.fileName() + ".cubin", llvm::toStringRef(shader->binary));
    }
  }

protected:
  std::optional<gpu::UserShader> readUserShader(const std::string &path) const override {
    return readPtx(path, chip);
  }

private:
  Chip chip;
  /// By ordinal.
  std::map<size_t, gpu::Resources> resources;
};

} // namespace

std::unique_ptr<Target> createCudaTarget(std::string_view details, const CompileOptions &options) {
  Chip chip = findChip(details);
  chip.machine.usesTf32 = options.allowsTf32 && chip.capability >= 80;
  return gpu::createGpuTarget(chip.machine, options, [chip, level = options.debugLevel] {
    return std::make_unique<CudaBackend>(chip, level);
  });
}

} // namespace tensmith::cuda
