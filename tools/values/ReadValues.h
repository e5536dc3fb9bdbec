// Turns the values of --input and --expected-output into tensors. docs/command-line.md has the
// grammar.
#pragma once

#include "tools/values/HostTensor.h"
#include "tools/values/Signature.h"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tensmith::tools {

/// @FILE, +FILE or *FILE, but not the number +1.
bool isFileReference(std::string_view text);

/// What becomes of an input that is not given.
enum class MissingInputs {
  Refuse,
  /// Seeded random floats, or zeros for other types. The shape must be static.
  Generate,
};

/// One tensor for each input, of the input's element type. Shapes are left for the call to check.
std::vector<HostTensor> readInputs(std::span<const std::string> values,
                                   std::span<const Port> inputs,
                                   MissingInputs missing = MissingInputs::Refuse);

/// One entry for each result: empty if the result is not to be checked.
std::vector<std::optional<HostTensor>> readExpectedResults(std::span<const std::string> values,
                                                           std::span<const Port> results);

} // namespace tensmith::tools
