// `tensmith benchmark`: times a function with Google Benchmark, and profiles it.
#pragma once

#include "tools/commands/Run.h"
#include "tools/profile/Profile.h"

#include <list>
#include <map>
#include <string>

namespace tensmith::tools {

struct BenchmarkOptions {
  RunOptions run;
  RunLength length;
  /// How many items each call counts as.
  int64_t batchSize = 1;
  std::string format = "console";
  /// A file for a second copy of the report.
  std::string reportPath;
  /// Google Benchmark's other flags, by name without "--benchmark_". It exits on a bad value, so
  /// these must be valid.
  std::map<std::string, std::string> libraryFlags = {{"time_unit", "ms"}};
  bool profile = false;
  std::string tracePath;
};

/// Times each session's call, in one report. Their inputs must be set.
void timeCalls(std::list<Session> &sessions, const BenchmarkOptions &options);

/// Returns false, having timed nothing, if a result differs from the one expected.
bool benchmark(const BenchmarkOptions &options);

} // namespace tensmith::tools
