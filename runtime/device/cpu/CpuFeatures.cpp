#include "runtime/device/cpu/CpuFeatures.h"

namespace tensmith::runtime {

bool cpuHasFeature([[maybe_unused]] std::string_view name) {
#ifdef __x86_64__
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
#else
  return false;
#endif
}

} // namespace tensmith::runtime
