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
Rules castRules();
Rules controlFlowRules();
Rules detectionRules();
Rules elementwiseRules();
Rules indexingRules();
Rules linearRules();
Rules lossRules();
Rules ngramRules();
Rules normalizationRules();
Rules quantizationRules();
Rules randomRules();
Rules recurrentRules();
Rules reductionRules();
Rules resizeRules();
Rules sequenceRules();
Rules shapeRules();
Rules signalRules();
Rules sliceRules();
Rules sourceRules();
Rules statefulLayerRules();
Rules windowRules();

/// For an op of the standard domain. Null if it is not supported.
const Rule *findRule(std::string_view opType);
/// In alphabetical order.
std::vector<std::string_view> supportedOps();

/// Where ONNX tries out ops before they join the standard domain.
inline constexpr std::string_view kPreviewDomain = "ai.onnx.preview";
Rules previewRules();
const Rule *findPreviewRule(std::string_view opType);

} // namespace tensmith::onnx
