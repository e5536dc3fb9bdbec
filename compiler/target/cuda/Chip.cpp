#include "compiler/target/cuda/Chip.h"

#include "compiler/target/gpu/ShaderBackend.h"

#include "llvm/Support/Regex.h"

namespace tensmith::cuda {
namespace {

struct Generation {
  int capability, ptxVersion;
  /// Shared memory is what leaves room for another workgroup, or else all of it.
  int64_t units, sharedKiB;
  std::string_view aliases;
};

constexpr Generation kGenerations[] = {
    {75, 65, 48, 64, "turing|t4|rtx20[0-9]0.*"}, {80, 70, 108, 80, "ampere|a100"},
    {86, 71, 82, 64, "a10g?|a40|rtx30[0-9]0.*"}, {89, 78, 128, 64, "ada|l4|l40s?|rtx40[0-9]0.*"},
    {90, 80, 132, 80, "hopper|g?h[12]00"},
};

int capabilityOf(llvm::StringRef name) {
  for (const Generation &generation : kGenerations)
    if (llvm::Regex(fmt::format("^({})$", generation.aliases)).match(name))
      return generation.capability;
  for (auto [aliases, capability] :
       {std::pair("^(blackwell|g?b[12]00)$", 100), {"^rtx50[0-9]0", 120}})
    if (llvm::Regex(aliases).match(name))
      return capability;
  int capability = 0;
  if (llvm::Regex("^(sm|compute)_?([0-8][0-9]|90|1[0-9][0-9])[af]?$").match(name))
    name.drop_until(llvm::isDigit).consumeInteger(10, capability);
  return capability;
}

} // namespace

Chip findChip(std::string_view details) {
  std::string name = llvm::StringRef(details).trim().lower();
  if (name.size() == 1 && llvm::isDigit(name[0]))
    name = "local:" + name;
  if (name.empty() || name == "local" || name.starts_with("local:")) {
    std::string device = "cuda" + (name.size() > 5 ? name.substr(5) : ":0");
    name = gpu::targetOfLocalDevice(device).value_or("");
    if (name.empty())
      throw CompileError(fmt::format(
          "this machine has no device {}; name the chip to compile for, as in cuda:sm_90", device));
  }
  int capability = capabilityOf(name);
  if (capability < kGenerations[0].capability)
    throw CompileError(fmt::format("{} CUDA chip {:?}; the chips are sm_75, sm_80, sm_86, sm_89, "
                                   "sm_90 and later ones",
                                   capability == 0 ? "unknown" : "unsupported", name));
  const Generation &base = *llvm::find_if(llvm::reverse(kGenerations), [&](const Generation &own) {
    return own.capability <= capability;
  });
  bool isHopper = capability == 90, isAmpere = capability >= 80;
  return {capability,
          fmt::format("sm_{}{}", base.capability, isHopper ? "a" : ""),
          base.ptxVersion,
          {.units = base.units,
           .mostThreads = 1024,
           .sharedBytes = base.sharedKiB << 10,
           .subgroupSize = 32,
           .hasHalf = true,
           .matrix = gpu::MatrixShape{16, 16, 16},
           .hasBF16Matrices = isAmpere,
           .hasAsyncCopies = isAmpere,
           .isHopper = isHopper}};
}

} // namespace tensmith::cuda
