#include "compiler/import/onnx/Rules.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

const std::map<std::string_view, const Rule *> &rulesByOp() {
  static const auto table = [] {
    std::map<std::string_view, const Rule *> rules;
    for (Rules family :
         {attentionRules(),     castRules(),          controlFlowRules(),  detectionRules(),
          elementwiseRules(),   indexingRules(),      linearRules(),       lossRules(),
          ngramRules(),         normalizationRules(), quantizationRules(), randomRules(),
          recurrentRules(),     reductionRules(),     resizeRules(),       sequenceRules(),
          shapeRules(),         signalRules(),        sliceRules(),        sourceRules(),
          statefulLayerRules(), windowRules()})
      for (const Rule &rule : family)
        rules.emplace(rule.opType, &rule);
    return rules;
  }();
  return table;
}

} // namespace

const Rule *findRule(std::string_view opType) {
  auto found = rulesByOp().find(opType);
  return found == rulesByOp().end() ? nullptr : found->second;
}

const Rule *findPreviewRule(std::string_view opType) {
  Rules rules = previewRules();
  auto found = std::ranges::find(rules, opType, &Rule::opType);
  return found == rules.end() ? nullptr : &*found;
}

std::vector<std::string_view> supportedOps() {
  std::vector<std::string_view> ops;
  for (const auto &[op, rule] : rulesByOp())
    ops.push_back(op);
  return ops;
}

} // namespace tensmith::onnx
