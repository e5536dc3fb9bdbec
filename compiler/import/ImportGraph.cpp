#include "compiler/import/ImportGraph.h"

#include "compiler/base/Excerpt.h"
#include "compiler/builder/BuilderState.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace tensmith {

bool isGraph(std::string_view file) { return file.starts_with(kGraphHeading); }

void importGraph(const std::string &path, std::string_view text, Builder &builder) {
  ModuleOp module = builder.state().module;
  std::string firstError;
  ScopedDiagnosticHandler errors(module.getContext(), [&](Diagnostic &diagnostic) {
    auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    if (firstError.empty())
      firstError = fmt::format("{}{}: {}", path, place ? fmt::format(":{}", place.getLine()) : "",
                               diagnostic.str());
  });
  // The parser needs a zero after the text.
  auto parsed = parseSourceString<ModuleOp>(std::string(text), module.getContext());
  if (!parsed)
    throw CompileError(firstError);
  if (parsed->getOps<func::FuncOp>().empty())
    throw CompileError(path + ": the graph has no function");
  module.getBodyRegion().takeBody(parsed->getBodyRegion());
}

} // namespace tensmith
