// Checks a result against the value that was expected.
#pragma once

#include "tools/values/HostTensor.h"

#include <optional>
#include <string>

namespace tensmith::tools {

/// Floats match when |actual - expected| <= absolute + relative * |expected|, or both are NaN.
struct Tolerance {
  /// If unset: 1e-3 for f16, 1e-2 for bf16 and 1e-4 for wider types.
  std::optional<double> absolute;
  double relative = 1e-5;
};

/// Describes how the tensors differ, or returns nothing if they match.
std::optional<std::string> findMismatch(const HostTensor &actual, const HostTensor &expected,
                                        const Tolerance &tolerance = {});

} // namespace tensmith::tools
