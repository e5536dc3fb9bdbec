// The table of supported ops. Each family's file holds its own rows.
#pragma once

#include "compiler/import/onnx/Node.h"

namespace tensmith::onnx {

struct Rule {
  std::string_view opType;
  /// Returns the node's outputs, in order.
  Values (*lower)(Node &);
};
using Rules = std::span<const Rule>;

Rules attentionRules();
Rules controlFlowRules();
Rules elementwiseRules();
Rules indexingRules();
Rules linearRules();
Rules normalizationRules();
Rules quantizationRules();
Rules recurrentRules();
Rules reductionRules();
Rules resizeRules();
Rules sequenceRules();
Rules shapeRules();
Rules sourceRules();
Rules windowRules();

/// For an op of the standard domain. Null if it is not supported.
const Rule *findRule(std::string_view opType);
/// In alphabetical order.
std::vector<std::string_view> supportedOps();

} // namespace tensmith::onnx
