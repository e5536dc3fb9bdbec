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

/// Those that change a function's signature, and so come before it is described.
std::vector<GraphPass> signaturePasses(bool demotesF64);
/// From an imported graph to the one at which the targets part ways.
std::vector<GraphPass> commonPasses();
/// From there to a graph that can be planned.
std::vector<GraphPass> passesFor(const Target &target, ElementType precision);
/// In place of those two: the least that makes an imported graph one of plain loop nests.
std::vector<GraphPass> plainPasses();

} // namespace tensmith
