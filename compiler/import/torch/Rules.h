// The table of PyTorch's ops. Each family's file holds its own rows.
#pragma once

#include "compiler/import/torch/Call.h"

namespace tensmith::torch {

struct Rule {
  /// Separated by spaces. Those of ATen lack their `torch.aten.`.
  std::string_view names;
  Results (*lower)(Call &);
};
using Rules = std::span<const Rule>;

/// The ops outside ATen, under their full names.
Rules dialectRules();
Rules collectiveRules();

Rules elementwiseRules();
Rules indexingRules();
Rules layerRules();
Rules numberRules();
Rules reductionRules();
Rules shapeRules();
Rules sourceRules();
Rules windowRules();

/// Null if there is none for an op of that full name.
const Rule *findRule(std::string_view name);
/// As in the rows, and in alphabetical order.
std::vector<std::string_view> supportedAtenOps();

/// Makes each argument that a public function overwrites a further result, in the same memory.
void returnOverwrittenArguments(program::Function &function);

} // namespace tensmith::torch
