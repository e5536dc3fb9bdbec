#pragma once

#include "tools/session/Session.h"

namespace tensmith::tools {

struct CheckOptions {
  std::vector<std::string> paths;
  /// Its path and function are set for each test.
  SessionOptions session;
};

/// Runs self-checking programs, and prints each failure. Returns whether every check holds.
bool checkFiles(const CheckOptions &options);

} // namespace tensmith::tools
