#include "compiler/import/torch/Rules.h"

#include "llvm/ADT/StringExtras.h"

namespace tensmith::torch {
namespace {

using Table = std::map<std::string_view, const Rule *>;

Table tableOf(std::initializer_list<Rules> families) {
  Table table;
  for (Rules family : families)
    for (const Rule &rule : family)
      for (llvm::StringRef name : llvm::split(rule.names, ' '))
        table[name] = &rule;
  return table;
}

const Table &atenTable() {
  static const Table table =
      tableOf({elementwiseRules(), indexingRules(), layerRules(), numberRules(), reductionRules(),
               shapeRules(), sourceRules(), windowRules()});
  return table;
}

} // namespace

const Rule *findRule(std::string_view name) {
  static const Table dialectTable = tableOf({dialectRules(), collectiveRules()});
  llvm::StringRef key = name;
  const Table &table = key.consume_front("torch.aten.") ? atenTable() : dialectTable;
  auto found = table.find(key);
  return found == table.end() ? nullptr : found->second;
}

std::vector<std::string_view> supportedAtenOps() {
  std::vector<std::string_view> names;
  for (const auto &[name, rule] : atenTable())
    names.push_back(name);
  return names;
}

} // namespace tensmith::torch
