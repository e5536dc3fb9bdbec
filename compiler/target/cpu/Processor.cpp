// From a target's name to its processors.
#include "compiler/target/cpu/Processor.h"

#include "compiler/base/CompileError.h"
#include "compiler/base/Spelling.h"
#include "compiler/target/cpu/Architectures.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <unistd.h>

namespace tensmith::cpu {
namespace {

using llvm::StringRef;
using llvm::Triple;

struct Preset {
  std::string_view name;
  const char *triple, *cpu, *features = "";
};

constexpr const char *kX86 = "x86_64-unknown-linux-gnu", *kAArch64 = "aarch64-unknown-linux-gnu",
                     *kRiscV64 = "riscv64-unknown-linux-gnu";

/// The rows of one name are its levels, best first.
constexpr Preset kPresets[] = {
    {"x86-64", kX86, "x86-64-v4", "+avx512vnni,+avx512bf16"},
    {"x86-64", kX86, "x86-64-v4"},
    {"x86-64", kX86, "x86-64-v3", "+avxvnni"},
    {"x86-64", kX86, "x86-64-v3"},
    {"x86-64", kX86, "x86-64-v2"},
    {"x86-64", kX86, "x86-64"},
    {"x86-64-v1", kX86, "x86-64"},
    {"x86-64-v2", kX86, "x86-64-v2"},
    {"x86-64-v3", kX86, "x86-64-v3"},
    {"x86-64-v4", kX86, "x86-64-v4"},
    {"aarch64", kAArch64, "generic", "+dotprod,+i8mm,+fullfp16"},
    {"aarch64", kAArch64, "generic", "+dotprod,+fullfp16"},
    {"aarch64", kAArch64, "generic"},
    {"riscv64", kRiscV64, "generic-rv64", "+m,+a,+f,+d,+c,+v,+zvl512b"},
    {"riscv64", kRiscV64, "generic-rv64", "+m,+a,+f,+d,+c,+v,+zvl256b"},
    {"riscv64", kRiscV64, "generic-rv64", "+m,+a,+f,+d,+c,+v"},
    {"riscv64", kRiscV64, "generic-rv64", "+m,+a,+f,+d,+c"},
    {"riscv32", "riscv32-unknown-elf", "generic-rv32", "+m,+a,+f,+zve32f,+zvl512b"},
    {"cortex-m4", "thumbv7em-none-eabi", "cortex-m4", "-fpregs"},
    {"cortex-m4f", "thumbv7em-none-eabihf", "cortex-m4"},
    {"cortex-m55", "thumbv8.1m.main-none-eabihf", "cortex-m55"},
};

constexpr StringRef kAbis[] = {"lp64",   "lp64f",  "lp64d", "lp64e", "lp64s", "ilp32", "ilp32f",
                               "ilp32d", "ilp32e", "aapcs", "elfv2", "o32",   "n64"};

/// Levels are told apart by their names.
Processor named(std::string name, const Specification &given) {
  Processor processor = describeProcessor(given);
  if (processor.machine.isa == Isa::X86)
    name = processor.llvm.cpu == "x86-64" ? "x86-64-v1" : processor.llvm.cpu;
  auto isLength = [](const std::string &feature) { return feature.starts_with("zvl"); };
  if (auto length = llvm::find_if(llvm::reverse(processor.features), isLength);
      name.starts_with("riscv64") && length != processor.features.rend())
    name += "+" + *length;
  processor.name = name;
  return processor;
}

Processor thisProcessor() {
  Specification host{llvm::sys::getProcessTriple(), "generic"};
  if (Triple(host.triple).isX86())
    host = {kX86, "x86-64"};
  for (const auto &[feature, isPresent] : llvm::sys::getHostCPUFeatures())
    if (isPresent)
      host.features += (host.features.empty() ? "+" : ",+") + feature.str();
  Processor processor = named(Triple(host.triple).getArchName().str(), host);
  processor.tuning = llvm::sys::getHostCPUName();
  // A virtual machine may report no cache at all.
  constexpr long kKiB = 1024;
  if (long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes >= 16 * kKiB)
    processor.machine.l1Bytes = bytes;
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes >= 128 * kKiB)
    processor.machine.l2Bytes = std::min(bytes, 2048 * kKiB);
  return processor;
}

/// Kernels call nothing of a system's, and are ELF on every one.
Triple kernelTripleOf(StringRef spelled) {
  Triple triple(Triple::normalize(spelled));
  if (triple.isOSBinFormatELF() || triple.getArch() == Triple::UnknownArch)
    return triple;
  return Triple(triple.getArchName(), "unknown", "linux", "gnu");
}

/// What follows the triple may come in any order.
Specification parse(const Triple &triple, StringRef rest) {
  Specification given{triple.str()};
  for (StringRef part : llvm::split(rest, ':')) {
    part = part.trim();
    bool isFeatures = part.starts_with('+') || part.starts_with('-');
    std::string &field = isFeatures                        ? given.features
                         : llvm::is_contained(kAbis, part) ? given.abi
                                                           : given.cpu;
    if (!field.empty() && !isFeatures && !part.empty())
      throw CompileError(fmt::format("expected cpu:TRIPLE[:CPU][:+features][:ABI], but got both "
                                     "{:?} and {:?}",
                                     field, part.str()));
    for (StringRef word : llvm::split(part, ','))
      if (!word.trim().empty())
        field += (field.empty() ? "" : ",") + word.trim().str();
  }
  return given;
}

[[noreturn]] void refuse(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Preset &preset : kPresets)
    if (!llvm::is_contained(names, preset.name))
      names.push_back(preset.name);
  throw CompileError(fmt::format("unknown target {:?}{}; the CPU targets are: cpu, cpu:{}, "
                                 "cpu:TRIPLE[:CPU][:+features][:ABI]",
                                 fmt::format("cpu:{}", name), suggestion(name, names),
                                 fmt::join(names, ", cpu:")));
}

std::vector<Processor> levelsOf(StringRef name, const Specification &own) {
  std::vector<Processor> levels;
  for (const Preset &preset : kPresets)
    if (StringRef(preset.name) == name)
      levels.push_back(named(name.str(), {own.triple.empty() ? preset.triple : own.triple,
                                          preset.cpu, preset.features, own.abi}));
  return levels;
}

std::string presetSpelling(StringRef name) {
  std::string spelling = name == "arm64" ? "aarch64" : name.str();
  std::ranges::replace(spelling, '_', '-');
  return spelling;
}

} // namespace

std::vector<Processor> findProcessors(std::string_view name) {
  if (name.empty())
    return {thisProcessor()};
  auto [first, rest] = StringRef(name).split(':');
  std::string spelling = presetSpelling(first);
  const Preset *preset = std::ranges::find(kPresets, spelling, &Preset::name);
  bool isPreset = preset != std::end(kPresets);
  Triple triple = kernelTripleOf(isPreset ? preset->triple : first);
  if (triple.getArch() == Triple::UnknownArch || (!isPreset && spelling.starts_with("x86-64-v")))
    refuse(name);

  Specification given = parse(triple, rest);
  std::string label = isPreset && given.cpu.empty() ? spelling : triple.getArchName().str();
  if (given.cpu.empty() && given.features.empty()) {
    if (!isPreset)
      spelling =
          triple.isArch64Bit() ? presetSpelling(Triple::getArchTypeName(triple.getArch())) : "";
    if (std::vector<Processor> levels = levelsOf(spelling, given); !levels.empty())
      return levels;
  } else if (isPreset && given.cpu.empty()) {
    // Features are added to the least level.
    for (; std::next(preset) != std::end(kPresets) && std::next(preset)->name == spelling; ++preset)
      continue;
    given.cpu = preset->cpu;
    if (*preset->features)
      given.features = preset->features + ("," + given.features);
  }
  return {named(label, given)};
}

std::vector<Processor> withExtensions(const std::vector<Processor> &processors,
                                      const Arithmetic &used) {
  std::vector<Processor> distinct;
  for (Processor processor : processors) {
    dropExtensions(processor, used);
    if (distinct.empty() || distinct.back().features != processor.features)
      distinct.push_back(processor);
  }
  return distinct;
}

} // namespace tensmith::cpu
