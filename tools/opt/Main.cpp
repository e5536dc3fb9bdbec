// tensmith-opt FILE [--target=T] STEP...
//
// Runs passes on a graph written in MLIR, and prints it. A STEP is a pass of Pipeline.cpp; the last
// may be `plan`, which prints the kernels and the host program, or `codegen`.
#include "compiler/Pipeline.h"
#include "compiler/base/CompileError.h"
#include "compiler/plan/Plan.h"
#include "compiler/target/Registry.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

#include <fmt/format.h>

#include <map>

using namespace tensmith;
namespace cl = llvm::cl;

namespace {

void runSteps(mlir::ModuleOp module, const Target &target, const cl::list<std::string> &steps) {
  std::map<std::string_view, GraphPass> passes;
  for (const auto &some :
       {signaturePasses(true), commonPasses(), passesFor(target, ElementType::F16), plainPasses()})
    for (const GraphPass &pass : some)
      passes.emplace(pass.name, pass);
  for (const std::string &step : steps) {
    if (step == "plan" || step == "codegen") {
      if (&step != &*std::prev(steps.end()))
        throw CompileError(step + " must be the last step");
      std::unique_ptr<Backend> backend = std::move(target.createBackends().front());
      Plan planned = plan(module, *backend);
      if (step == "plan")
        llvm::outs() << *planned.kernels << "\n" << *planned.host << "\n";
      else
        backend->dump(llvm::outs());
      return;
    }
    auto pass = passes.find(step);
    if (pass == passes.end())
      throw CompileError(fmt::format("no pass is named {}; there are {}", step,
                                     llvm::join(llvm::make_first_range(passes), ", ")));
    for (auto function : module.getOps<mlir::func::FuncOp>())
      pass->second.run(function);
    if (mlir::failed(mlir::verify(module)))
      throw CompileError("invalid IR after " + step);
  }
  module.print(llvm::outs(), mlir::OpPrintingFlags().elideLargeResourceString(0));
}

} // namespace

int main(int argc, char **argv) {
  cl::OptionCategory category("Tensmith");
  cl::opt<std::string> file(cl::Positional, cl::Required, cl::desc("FILE"), cl::cat(category));
  cl::list<std::string> steps(cl::Positional, cl::desc("STEP..."), cl::cat(category));
  cl::opt<std::string> target("target", cl::init("cpu:x86-64-v3"),
                              cl::desc("As for `tensmith compile`"), cl::cat(category));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Runs Tensmith's passes on a graph in MLIR\n");

  mlir::MLIRContext context;
  context.loadDialect<graph::GraphDialect>();
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler diagnostics(sources, &context);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(file, sources, &context);
  if (!module)
    return 1;
  try {
    runSteps(*module, *createTarget(target), steps);
  } catch (const CompileError &error) {
    llvm::errs() << "error: " << error.what() << "\n";
    return 1;
  }
}
