#include "compiler/builder/BuilderState.h"
#include "compiler/import/onnx/ImportOnnx.h"
#include "compiler/import/program/ImportProgram.h"
#include "compiler/import/stablehlo/read/ReadBytecode.h"
#include "compiler/import/stablehlo/read/ReadText.h"
#include "compiler/import/tflite/ImportTflite.h"
#include "compiler/import/torch/Types.h"
#include "tests/fuzz/Targets.h"

#include "mlir/IR/Verifier.h"

namespace tensmith::fuzz {
namespace {

using Importer = void (*)(const std::string &, const MappedFile &, const CompileOptions &,
                          Builder &);

/// What is not refused must be a valid graph.
void tryImport(std::string_view bytes, Importer import, const CompileOptions &options = {}) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::OwningOpRef module(mlir::ModuleOp::create(mlir::UnknownLoc::get(&context)));
  Builder::State state(*module);
  Builder builder(state);
  try {
    import(kNowhere, {bytes, nullptr}, options, builder);
  } catch (const CompileError &) {
    return;
  }
  if (mlir::failed(mlir::verify(*module)))
    std::abort();
}

/// Dialects other than StableHLO and torch go to MLIR's parser, which is not ours to fuzz.
bool isForOurParser(std::string_view bytes) {
  using namespace program;
  try {
    if (std::optional<std::string_view> bytecode = findBytecode(bytes))
      return hasStablehloBytecode(*bytecode);
    return isProgram(bytes) && (hasStablehloText(bytes) || torch::hasTorchText(bytes));
  } catch (const Invalid &) {
    return false;
  }
}

} // namespace

void tryOnnx(std::string_view bytes) { tryImport(bytes, onnx::importOnnx); }

void tryTflite(std::string_view bytes) {
  // Half of the inputs take the rules of exact integers.
  CompileOptions options;
  options.exactIntegers = std::hash<std::string_view>()(bytes) % 2 != 0;
  if (tflite::isTflite(bytes))
    tryImport(bytes, tflite::importTflite, options);
}

void tryStablehlo(std::string_view bytes) {
  if (isForOurParser(bytes))
    tryImport(bytes, program::importProgram);
}

} // namespace tensmith::fuzz
