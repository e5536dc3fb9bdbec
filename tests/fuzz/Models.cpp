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
void tryImport(std::string_view bytes, Importer import) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::OwningOpRef module(mlir::ModuleOp::create(mlir::UnknownLoc::get(&context)));
  Builder::State state(*module);
  Builder builder(state);
  try {
    import(kNowhere, {bytes, nullptr}, {}, builder);
  } catch (const CompileError &) {
    return;
  }
  if (mlir::failed(mlir::verify(*module)))
    std::abort();
}

} // namespace

void tryOnnx(std::string_view bytes) { tryImport(bytes, onnx::importOnnx); }

void tryTflite(std::string_view bytes) {
  if (tflite::isTflite(bytes))
    tryImport(bytes, tflite::importTflite);
}

/// With the torch dialect. Other dialects go to MLIR's parser, which is not ours to fuzz.
void tryStablehlo(std::string_view bytes) {
  using namespace program;
  std::optional<std::string_view> bytecode = findBytecode(bytes);
  if (bytecode ? hasStablehloBytecode(*bytecode)
               : isProgram(bytes) && (hasStablehloText(bytes) || torch::hasTorchText(bytes)))
    tryImport(bytes, importProgram);
}

} // namespace tensmith::fuzz
