// Lets the benchmarks measure the machine as `tensmith benchmark --profile` does.
#include "tools/profile/Ceilings.h"

extern "C" {

struct tensmith_bench_rates {
  double gigaflops;
  double gigabytes;
};

tensmith_bench_rates tensmith_bench_ceilings(size_t threads, size_t maxLanes) {
  tensmith::tools::Ceilings ceilings = tensmith::tools::measureCeilings(threads, maxLanes);
  return {ceilings.gigaflopsPerSecond, ceilings.gigabytesPerSecond};
}
}
