#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

const std::map<std::string_view, const Rule *> &rulesByOp() {
  static const auto table = [] {
    std::map<std::string_view, const Rule *> rules;
    for (Rules family :
         {binaryRules(), controlFlowRules(), detectionRules(), indexingRules(),
          normalizationRules(), productRules(), randomRules(), recurrentRules(), reductionRules(),
          shapeRules(), sourceRules(), unaryRules(), windowRules()})
      for (const Rule &rule : family)
        rules.emplace(rule.op, &rule);
    return rules;
  }();
  return table;
}

} // namespace

const Rule *findRule(std::string_view op) {
  auto found = rulesByOp().find(op);
  return found == rulesByOp().end() ? nullptr : found->second;
}

std::vector<std::string_view> supportedOps() {
  std::vector<std::string_view> ops;
  for (const auto &[op, rule] : rulesByOp())
    ops.push_back(op);
  return ops;
}

} // namespace tensmith::tflite
