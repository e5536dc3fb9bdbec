#include "runtime/device/cpu/CpuFeatures.h"

#include <cstdint>
#include <initializer_list>

#if defined(__linux__) && !defined(__x86_64__)
#include <sys/auxv.h>
#endif

namespace tensmith::runtime {
namespace {

struct Feature {
  std::string_view name;
  bool isPresent;
};

[[maybe_unused]] bool has(std::string_view name, std::initializer_list<Feature> features) {
  for (const Feature &feature : features)
    if (feature.name == name)
      return feature.isPresent;
  return false;
}

[[maybe_unused]] unsigned field(uint64_t word, int first, int count = 1) {
  return unsigned(word >> first) & ((1u << count) - 1);
}

} // namespace

#if defined(__x86_64__)

bool cpuHasFeature(std::string_view name) {
  __builtin_cpu_init();
  // The builtin takes only literals. It reads CPUID alone, where a library would scan /sys first.
#define TENSMITH_HAS(feature) (name == (feature) && __builtin_cpu_supports(feature))
  return TENSMITH_HAS("sse") || TENSMITH_HAS("sse2") || TENSMITH_HAS("sse3") ||
         TENSMITH_HAS("ssse3") || TENSMITH_HAS("sse4.1") || TENSMITH_HAS("sse4.2") ||
         TENSMITH_HAS("popcnt") || TENSMITH_HAS("avx") || TENSMITH_HAS("avx2") ||
         TENSMITH_HAS("fma") || TENSMITH_HAS("f16c") || TENSMITH_HAS("bmi") ||
         TENSMITH_HAS("bmi2") || TENSMITH_HAS("lzcnt") || TENSMITH_HAS("movbe") ||
         TENSMITH_HAS("xsave") || TENSMITH_HAS("gfni") || TENSMITH_HAS("avxvnni") ||
         TENSMITH_HAS("avx512f") || TENSMITH_HAS("avx512cd") || TENSMITH_HAS("avx512vl") ||
         TENSMITH_HAS("avx512bw") || TENSMITH_HAS("avx512dq") || TENSMITH_HAS("avx512vnni") ||
         TENSMITH_HAS("avx512vbmi") || TENSMITH_HAS("avx512vbmi2") || TENSMITH_HAS("avx512bf16") ||
         TENSMITH_HAS("avx512fp16");
#undef TENSMITH_HAS
}

#elif defined(__aarch64__) && defined(__linux__)

bool cpuHasFeature(std::string_view name) {
  uint64_t first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  return has(name, {{"fullfp16", field(first, 9, 2) == 3},
                    {"dotprod", field(first, 20) != 0},
                    {"fp16fml", field(first, 23) != 0},
                    {"i8mm", field(second, 13) != 0}});
}

#elif defined(__aarch64__) && !defined(__APPLE__) && !defined(_WIN32)

bool cpuHasFeature(std::string_view name) {
  uint64_t first = 0, second = 0, floats = 0;
  asm("mrs %0, id_aa64isar0_el1; mrs %1, id_aa64isar1_el1; mrs %2, id_aa64pfr0_el1"
      : "=r"(first), "=r"(second), "=r"(floats));
  return has(name, {{"fullfp16", field(floats, 16, 8) == 0x11},
                    {"dotprod", field(first, 44, 4) != 0},
                    {"fp16fml", field(first, 48, 4) != 0},
                    {"i8mm", field(second, 52, 4) != 0}});
}

#elif defined(__riscv)

// By number, since the assembler knows these registers only with their extensions.
#define TENSMITH_READ_CSR(number, result)                                                          \
  asm volatile(".insn i 0x73, 2, %0, x0, " #number : "=r"(result))

bool cpuHasFeature(std::string_view name) {
  uintptr_t letters = 0, vectorBytes = 0;
  auto hasLetter = [&](char letter) { return field(letters, letter - 'a') != 0; };
#ifdef __linux__
  letters = getauxval(AT_HWCAP);
  bool hasFloats = hasLetter('f'), hasVectors = hasLetter('v');
#else
  // In machine mode. A unit that the firmware has not switched on counts as missing.
  uintptr_t status = 0;
  TENSMITH_READ_CSR(0x300, status);
  TENSMITH_READ_CSR(0x301, letters);
  bool hasFloats = hasLetter('f') && field(status, 13, 2) != 0;
  bool hasVectors = field(status, 9, 2) != 0;
#endif
  if (hasVectors)
    TENSMITH_READ_CSR(-0x3de, vectorBytes); // 0xc22, as twelve signed bits.
  return has(name, {{"m", hasLetter('m')},
                    {"a", hasLetter('a')},
                    {"c", hasLetter('c')},
                    {"f", hasFloats},
                    {"d", hasFloats && hasLetter('d')},
                    {"v", hasVectors && hasLetter('v')},
                    {"zve32x", hasVectors},
                    {"zve32f", hasVectors && hasFloats},
                    {"zvl128b", vectorBytes >= 16},
                    {"zvl256b", vectorBytes >= 32},
                    {"zvl512b", vectorBytes >= 64}});
}

#elif defined(__arm__) && defined(__linux__)

bool cpuHasFeature(std::string_view name) {
  uint64_t bits = getauxval(AT_HWCAP);
  const auto *platform = reinterpret_cast<const char *>(getauxval(AT_PLATFORM)); // As in "v7l".
  return has(name, {{"thumb2", platform[1] >= '7'},
                    {"v8", platform[1] >= '8'},
                    {"vfp4d16sp", field(bits, 16) != 0},
                    {"fp-armv8d16sp", platform[1] >= '8'},
                    {"dsp", field(bits, 7) != 0},
                    {"hwdiv", field(bits, 18) != 0},
                    {"vfp2sp", field(bits, 6) != 0},
                    {"fp64", field(bits, 6) != 0},
                    {"neon", field(bits, 12) != 0}});
}

#elif defined(__arm__) && __ARM_ARCH_PROFILE == 'M'

// In privileged mode, from the system control block. A unit that the firmware has not switched on
// counts as missing.
bool cpuHasFeature(std::string_view name) {
  auto read = [](uintptr_t offset) {
    return *reinterpret_cast<const volatile uint32_t *>(0xe000ed00 + offset);
  };
  enum : uintptr_t {
    kCpuId = 0,
    kProcessor = 0x40,
    kInstructions = 0x6c,
    kAccess = 0x88,
    kUnit0 = 0x240,
    kUnit1 = 0x244,
    kUnit2 = 0x248
  };
  bool isMainline = field(read(kCpuId), 16, 4) == 0xf;
  // Every M4 has DSP instructions, though QEMU's leaves them out of its list.
  bool isM4 = field(read(kCpuId), 4, 12) == 0xc24;
  bool hasUnit = isMainline && field(read(kAccess), 20, 2) != 0;
  unsigned helium = hasUnit ? field(read(kUnit1), 8, 4) : 0;
  // Arm numbers its cores of version 8 from 0xd00, and only version 8.1 has to report faults by
  // RAS.
  bool isV8 = __ARM_ARCH >= 8 || field(read(kCpuId), 12, 4) == 0xd;
  return has(name, {{"thumb2", isMainline},
                    {"v8m.main", isMainline && isV8},
                    {"v8.1m.main", isMainline && field(read(kProcessor), 28, 4) != 0},
                    {"vfp4d16sp", hasUnit && field(read(kUnit1), 28, 4) != 0},
                    {"fp-armv8d16sp", hasUnit && field(read(kUnit2), 4, 4) != 0},
                    {"hwdiv", isMainline || __ARM_ARCH >= 8},
                    {"dsp", isM4 || (isMainline && field(read(kInstructions), 4, 4) >= 3)},
                    {"vfp2sp", hasUnit && field(read(kUnit0), 4, 4) != 0},
                    {"fp64", hasUnit && field(read(kUnit0), 8, 4) != 0},
                    {"mve", helium >= 1},
                    {"mve.fp", helium >= 2}});
}

#else

bool cpuHasFeature(std::string_view) { return false; }

#endif

} // namespace tensmith::runtime
