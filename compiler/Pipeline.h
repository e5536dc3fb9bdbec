#pragma once

#include "compiler/backend/Target.h"

#include <functional>
#include <string_view>
#include <vector>

namespace tensmith {

struct GraphPass {
  std::string_view name;
  std::function<void(mlir::func::FuncOp)> run;
};

/// From an imported graph to the one at which the targets part ways.
std::vector<GraphPass> commonPasses();
/// From there to a graph that can be planned.
std::vector<GraphPass> passesFor(const Target &target, ElementType precision);
/// In place of both: the least that makes an imported graph one of plain loop nests.
std::vector<GraphPass> plainPasses();

} // namespace tensmith
