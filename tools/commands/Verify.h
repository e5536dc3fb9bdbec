// `tensmith verify`: finds the first node of a model whose result goes wrong.
#pragma once

#include "tools/session/Session.h"

#include <optional>
#include <string>
#include <vector>

namespace tensmith::tools {

struct VerifyOptions {
  SessionOptions session;
  std::vector<std::string> inputs;
  /// The largest difference allowed, as a share of a tensor's largest element.
  std::optional<double> tolerance;
  /// If empty, none is saved.
  std::string reproducerFolder = "reproducer";
};

/// Returns false, having said why, if the optimized build differs from the plain one or gives NaN.
bool verify(const VerifyOptions &options);

} // namespace tensmith::tools
