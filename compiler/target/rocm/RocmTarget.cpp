// All the kernels go into one code object.
#include "compiler/target/rocm/RocmTarget.h"

#include "compiler/codegen/math/ExpandMath.h"
#include "compiler/target/gpu/ShaderBackend.h"
#include "compiler/target/lower/Linker.h"
#include "compiler/target/lower/Lowering.h"
#include "compiler/target/rocm/AmdWriter.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace mlir;

namespace tensmith::rocm {
namespace {

struct Chip {
  std::string_view name;
  int64_t units, waveSize;
  std::string_view aliases;
};

constexpr Chip kChips[] = {
    {"gfx90a", 104, 64, "cdna2|mi2[15]0x?"},
    {"gfx942", 304, 64, "cdna3|mi3(00|08|25)[ax]?"},
    {"gfx1100", 48, 32, "rdna3|rx7900.*|w7[89]00"},
};

gpu::Machine machineOf(const Chip &chip) {
  return {.units = chip.units,
          .mostThreads = 1024,
          .sharedBytes = 64 << 10,
          .subgroupSize = chip.waveSize,
          .hasHalf = true,
          .matrix = gpu::MatrixShape{16, 16, 16},
          .hasBF16Matrices = true};
}

std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Chip &chip) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
  });
  llvm::Triple triple("amdgcn-amd-amdhsa");
  std::string ignored;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, ignored)
          ->createTargetMachine(triple, chip.name, fmt::format("+wavefrontsize{}", chip.waveSize),
                                {}, llvm::Reloc::PIC_));
}

/// Empty after a diagnostic.
SmallString<0> objectOf(ModuleOp module, uint32_t threads, const Chip &chip) {
  // The newest that ROCm 6.0 loads.
  constexpr uint32_t kCodeObjectVersion = 500;
  expandMath(module);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated = translateToLlvm(module, context);
  if (!translated)
    return {};
  translated->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
  llvm::Function &function = *translated->begin();
  function.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
  function.setDoesNotThrow();
  function.addFnAttr("amdgpu-flat-work-group-size", fmt::format("{0},{0}", threads));
  function.addFnAttr("uniform-work-group-size", "true");
  // The attributor finds which hidden arguments the kernel can do without.
  return emitCode(*translated, *createTargetMachine(chip),
                  (kKernelOptimizations + ",amdgpu-attributor").str());
}

class RocmBackend final : public gpu::ShaderBackend {
public:
  RocmBackend(const Chip &chip, int debugLevel)
      : ShaderBackend(debugLevel, "for ROCm, which takes no kernels of a user's"), chip(chip) {}

  Description describe() const override {
    return {fmt::format("rocm:{}", chip.name), "hip", {std::string(chip.name)}};
  }

  Schedule translate(const Kernel &kernel) override {
    gpu::Resources resources;
    OwningOpRef<ModuleOp> module =
        AmdWriter(kernel, chip.waveSize).write(machineOf(chip), resources);
    addGenerated(kernel, resources, std::move(module)).shader = 0;
    return resources.schedule;
  }

  std::vector<std::byte> link(const Progress &progress) override {
    TemporaryDirectory directory;
    std::vector<std::string> objects(kernels.size());
    lowerAll(progress, prepareForLlvm, [&](size_t n) {
      SmallString<0> object =
          objectOf(*kernels[n].module, executable.entry_points[n]->workgroup_size[0], chip);
      objects[n] = directory.write(kernels[n].fileName() + ".o", object);
      return !object.empty();
    });
    if (!kernels.empty()) {
      executable.shaders.resize(1);
      for (std::byte byte : linkShared(directory, objects))
        executable.shaders[0]->binary.push_back(uint8_t(byte));
    }
    return pack();
  }

  void dumpFiles(function_ref<void(const std::string &, StringRef)> write) const override {
    for (const auto &shader : executable.shaders)
      write(fmt::format("{}.hsaco", chip.name), llvm::toStringRef(shader->binary));
  }

protected:
  std::optional<gpu::UserShader> readUserShader(const std::string &) const override {
    return std::nullopt;
  }

private:
  const Chip &chip;
};

} // namespace

std::unique_ptr<Target> createRocmTarget(std::string_view details, const CompileOptions &options) {
  // A chip's full name may go on with features, as in gfx90a:sramecc+:xnack-. The code suits any.
  std::string name = StringRef(details).split(':').first.trim().lower();
  for (const Chip &chip : kChips)
    if (llvm::Regex(fmt::format("^({}|{})$", chip.name, chip.aliases)).match(name))
      return gpu::createGpuTarget(machineOf(chip), options, [&chip, level = options.debugLevel] {
        return std::make_unique<RocmBackend>(chip, level);
      });
  throw CompileError(fmt::format(
      "{}; the targets are rocm:{}",
      name.empty() ? "a ROCm target must name its chip"
                   : fmt::format("unknown ROCm chip {:?}", name),
      fmt::join(llvm::map_range(kChips, [](const Chip &chip) { return chip.name; }), ", rocm:")));
}

} // namespace tensmith::rocm
