// The table of supported ops. Each family's file holds its own rows.
#pragma once

#include "compiler/import/tflite/Node.h"

namespace tensmith::tflite {

struct Rule {
  std::string_view op;
  /// Returns the node's outputs, in order.
  Values (*lower)(const Node &);
  /// Takes its place when exact integers are asked for and the first input is quantized.
  Values (*lowerExactly)(const Node &) = nullptr;
};
using Rules = std::span<const Rule>;

Rules binaryRules();
Rules controlFlowRules();
Rules detectionRules();
Rules indexingRules();
Rules normalizationRules();
Rules productRules();
Rules randomRules();
Rules recurrentRules();
Rules reductionRules();
Rules shapeRules();
Rules sourceRules();
Rules unaryRules();
Rules windowRules();

/// Null if the op is not supported.
const Rule *findRule(std::string_view op);
/// In alphabetical order.
std::vector<std::string_view> supportedOps();

} // namespace tensmith::tflite
