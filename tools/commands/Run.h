// `tensmith run`: calls a function once.
#pragma once

#include "tools/session/Session.h"
#include "tools/values/Compare.h"
#include "tools/values/ResultWriter.h"

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace tensmith::tools {

struct RunOptions {
  SessionOptions session;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> expectedOutputs;
  Tolerance tolerance;
};

/// What --output and --expected-output ask for. Made before the call, to find their faults early.
class ResultHandler {
public:
  ResultHandler(const RunOptions &options, std::span<const Port> ports);

  /// Writes and compares the results, with the verdict going to `log`. False if any differs.
  bool handle(std::span<const HostTensor> results, std::FILE *log);
  /// Prints the results that have no destination, unless results are being compared.
  void printTheRest(std::span<const HostTensor> results) const;

private:
  std::span<const Port> ports;
  bool comparing;
  Tolerance tolerance;
  std::vector<std::optional<HostTensor>> expected;
  ResultWriter writer;
};

/// Returns false if a result differs from the one expected.
bool run(const RunOptions &options);

} // namespace tensmith::tools
