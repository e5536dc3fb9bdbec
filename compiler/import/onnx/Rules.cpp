#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

const std::map<std::string_view, const Rule *> &rulesByOp() {
  static const auto table = [] {
    std::map<std::string_view, const Rule *> rules;
    for (Rules family :
         {attentionRules(), controlFlowRules(), elementwiseRules(), indexingRules(), linearRules(),
          normalizationRules(), quantizationRules(), recurrentRules(), reductionRules(),
          resizeRules(), sequenceRules(), shapeRules(), sourceRules(), windowRules()})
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

std::vector<std::string_view> supportedOps() {
  std::vector<std::string_view> ops;
  for (const auto &[op, rule] : rulesByOp())
    ops.push_back(op);
  return ops;
}

} // namespace tensmith::onnx
