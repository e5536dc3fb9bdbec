#include "compiler/import/onnx/contrib/Rules.h"

namespace tensmith::onnx::contrib {
namespace {

const std::map<std::pair<Name, Name>, const Rule *> &rulesByDomainAndOp() {
  static const auto table = [] {
    std::map<std::pair<Name, Name>, const Rule *> rules;
    for (Rules family : {activationRules(), attentionRules(), blockQuantizedRules(), fusedRules(),
                         groupQueryAttentionRules(), integerProductRules(), normalizationRules(),
                         quantizedRules()})
      for (const Rule &rule : family)
        rules.emplace(std::pair("com.microsoft", rule.opType), &rule);
    for (const Rule &rule : defaultDomainRules())
      rules.emplace(std::pair("", rule.opType), &rule);
    return rules;
  }();
  return table;
}

} // namespace

const Rule *findRule(Name domain, Name opType) {
  auto found = rulesByDomainAndOp().find({domain, opType});
  return found == rulesByDomainAndOp().end() ? nullptr : found->second;
}

std::vector<Name> supportedOps(Name domain) {
  std::vector<Name> ops;
  for (const auto &[key, rule] : rulesByDomainAndOp())
    if (key.first == domain)
      ops.push_back(key.second);
  return ops;
}

} // namespace tensmith::onnx::contrib
