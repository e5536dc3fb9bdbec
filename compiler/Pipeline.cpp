// Every pass, in order.
#include "compiler/Pipeline.h"

#include "compiler/optimize/Passes.h"
#include "compiler/plan/Plan.h"

namespace tensmith {

std::vector<GraphPass> commonPasses() {
  return {
      {"simplify", simplify},
      // From here on, a weight is a constant, and fusion cannot drag its arithmetic into a kernel.
      {"fold-constants", foldConstants},
      {"simplify", simplify},
      {"find-attention", findAttention},
  };
}

std::vector<GraphPass> passesFor(const Target &target) {
  return {
      {"fuse", fuse},
      {"choose-layouts", chooseLayouts},
      {"configure", [&](mlir::func::FuncOp function) { target.configure(function); }},
      {"fold-constants", foldConstants},
      {"insert-copies", insertCopies},
  };
}

} // namespace tensmith
