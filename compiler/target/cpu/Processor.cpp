#include "compiler/target/cpu/Processor.h"

#include "compiler/CompileError.h"

#include "llvm/TargetParser/Host.h"

#include <unistd.h>

namespace tensmith::cpu {
namespace {

constexpr int64_t kKiB = 1024;
constexpr const char *kBF16DotFeature = "avx512bf16";

const char *quadDotFeatureOf(const Processor &processor) {
  return processor.machine.vectorBytes == 64 ? "avx512vnni" : "avxvnni";
}

/// Best first, with the smallest caches of the cores in common use.
std::vector<Processor> x86Levels() {
  std::vector<Processor> levels;
  std::vector<std::string> features;
  auto add = [&](const char *level, std::initializer_list<std::string> added, Machine machine) {
    features.insert(features.end(), added);
    machine.hasPairDot = true;
    levels.insert(levels.begin(),
                  {"x86_64-unknown-linux-gnu", level, "generic", features, machine});
  };
  add("x86-64-v2", {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"},
      {16, 16, false, 32 * kKiB, 256 * kKiB});
  add("x86-64-v3", {"avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"},
      {32, 16, true, 32 * kKiB, 512 * kKiB});
  add("x86-64-v4", {"avx512f", "avx512cd", "avx512vl", "avx512bw", "avx512dq"},
      {64, 32, true, 32 * kKiB, 1024 * kKiB});
  return levels;
}

/// The extensions that `level` can have, of those for which `isPresent` holds.
Processor extended(Processor level, llvm::function_ref<bool(llvm::StringRef)> isPresent) {
  int64_t bytes = level.machine.vectorBytes;
  level.machine.hasQuadDot = bytes > 16 && isPresent(quadDotFeatureOf(level));
  level.machine.hasBF16Dot = bytes == 64 && isPresent(kBF16DotFeature);
  return level;
}

Processor thisProcessor() {
  llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  for (Processor &processor : x86Levels()) {
    if (!llvm::all_of(processor.features,
                      [&](const std::string &feature) { return present.lookup(feature); }))
      continue;
    processor.tuning = llvm::sys::getHostCPUName();
    // A virtual machine may report no cache at all.
    if (long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes >= 16 * kKiB)
      processor.machine.l1Bytes = bytes;
    if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes >= 128 * kKiB)
      processor.machine.l2Bytes = std::min(bytes, 2048 * kKiB);
    return extended(processor, [&](llvm::StringRef feature) { return present.lookup(feature); });
  }
  throw CompileError("this machine's processor is not supported: it needs x86-64-v2 or later");
}

} // namespace

std::vector<Processor> findProcessors(std::string_view name) {
  if (name.empty())
    return {thisProcessor()};
  std::string spelling(name), known = "cpu, cpu:x86-64";
  std::ranges::replace(spelling, '_', '-');
  if (spelling == "x86-64") {
    std::vector<Processor> all;
    for (const Processor &level : x86Levels())
      llvm::append_values(all, extended(level, [](llvm::StringRef) { return true; }), level);
    return all;
  }
  for (const Processor &processor : x86Levels()) {
    if (processor.level == spelling)
      return {processor};
    known += ", cpu:" + processor.level;
  }
  throw CompileError(fmt::format("unknown target {:?}; the CPU targets are: {}",
                                 fmt::format("cpu:{}", name), known));
}

std::vector<Processor> withExtensions(const std::vector<Processor> &processors, bool quadDot,
                                      bool bf16Dot) {
  std::vector<Processor> distinct;
  for (Processor processor : processors) {
    processor.machine.hasQuadDot &= quadDot;
    processor.machine.hasBF16Dot &= bf16Dot;
    if (processor.machine.hasQuadDot)
      processor.extensions.emplace_back(quadDotFeatureOf(processor));
    if (processor.machine.hasBF16Dot)
      processor.extensions.emplace_back(kBF16DotFeature);
    llvm::append_range(processor.features, processor.extensions);
    if (distinct.empty() || distinct.back().features != processor.features)
      distinct.push_back(processor);
  }
  return distinct;
}

} // namespace tensmith::cpu
