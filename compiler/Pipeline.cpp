// Every pass on a function of the graph, in order.
#include "compiler/Pipeline.h"

#include "compiler/codegen/Products.h"
#include "compiler/graph/Inline.h"
#include "compiler/graph/Signature.h"
#include "compiler/optimize/Passes.h"
#include "compiler/plan/Collectives.h"
#include "compiler/plan/Plan.h"

namespace tensmith {

std::vector<GraphPass> signaturePasses(bool demotesF64) {
  if (demotesF64)
    return {{"demote-f64", demoteF64}};
  return {};
}

std::vector<GraphPass> commonPasses() {
  return {
      {"simplify", simplify},
      {"narrow-results", narrowResults},
      {"sharpen-log-sums", sharpenLogSums},
      {"keep-weights-narrow", keepWeightsNarrow},
      // From here on, a weight is a constant, and fusion cannot drag its arithmetic into a kernel.
      {"fold-constants", foldConstants},
      {"simplify", simplify},
      {"find-attention", findAttention},
      {"schedule-collectives", scheduleCollectives},
  };
}

std::vector<GraphPass> passesFor(const Target &target, ElementType precision) {
  std::vector<GraphPass> passes = {
      {"choose-arithmetic",
       [&](mlir::func::FuncOp function) {
         if (target.chooseArithmetic(function))
           for (auto tidy : {simplify, foldConstants, simplify})
             tidy(function);
       }},
      {"fuse", fuse},
      {"choose-layouts", chooseLayouts},
  };
  // After the layouts, when no more views will be inlined, and before the weights are packed.
  if (precision == ElementType::F16 || precision == ElementType::BF16)
    passes.push_back({"lower-precision", [=](mlir::func::FuncOp function) {
                        lowerPrecision(function, graph::irTypeOf(precision, function.getContext()));
                      }});
  passes.insert(passes.end(),
                {
                    {"configure", [&](mlir::func::FuncOp function) { target.configure(function); }},
                    {"fold-constants", foldConstants},
                    {"insert-copies", insertCopies},
                    {"await-collectives", awaitCollectives},
                });
  return passes;
}

std::vector<GraphPass> plainPasses() {
  return {
      {"erase-dead-ops", graph::eraseDeadOps},
      {"expand-products",
       [](mlir::func::FuncOp function) {
         function.walk([](graph::ContractOp op) { rewriteAsReduction(op); });
       }},
      {"insert-copies", insertCopies},
  };
}

} // namespace tensmith
