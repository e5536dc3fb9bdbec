#include "compiler/import/Import.h"

#include "compiler/base/MappedFile.h"
#include "compiler/import/ImportGraph.h"
#include "compiler/import/onnx/ImportOnnx.h"
#include "compiler/import/program/ImportProgram.h"
#include "compiler/import/tflite/ImportTflite.h"
#include "format/FileHeader.h"

#include "llvm/ADT/StringRef.h"

#include <fmt/format.h>

namespace tensmith {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view magic, description;
};

/// Files that users mistake for models.
constexpr Signature kOtherFormats[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"},
    {30, "module.fb", "a module that IREE compiled; give its source instead"},
    {8, "IREE", "a module that IREE compiled; give its source instead"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint; export the model to ONNX"},
    {0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"},
    {0, "\x80\3", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"},
    {0, "\x80\4", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"},
    {0, "\x80\5", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras checkpoint; export the model to ONNX"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {0, "GGUF", "a GGUF file, which has weights but no graph"},
    {4, "\0\0\0\0{\""sv, "a safetensors file, which has weights but no graph"},
    {4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {0, {kModuleMagic.data(), kModuleMagic.size()}, "a compiled module, not a model"},
};

std::optional<std::string_view> describeOtherFormat(llvm::StringRef bytes) {
  if (bytes.empty())
    return "empty";
  for (const Signature &format : kOtherFormats)
    if (bytes.substr(format.offset).starts_with(format.magic))
      return format.description;
  bytes.consume_front("\xef\xbb\xbf");
  bytes = bytes.take_front(1024).ltrim();
  if (bytes.starts_with_insensitive("<!doctype html") || bytes.starts_with_insensitive("<html"))
    return "an HTML page, not a model; the download probably failed";
  return std::nullopt;
}

} // namespace

void importModel(const std::string &path, const CompileOptions &options, Builder &builder,
                 bool prefersExactIntegers) {
  MappedFile file = mapFile(path);
  if (isGraph(file.bytes) && !options.selfTest)
    return importGraph(path, file.bytes, builder);
  bool isProgram = program::isProgram(file.bytes);
  // Before the other formats, since the number that it starts with can look like theirs.
  if (!isProgram && tflite::isTflite(file.bytes) && !options.selfTest) {
    CompileOptions own = options;
    own.exactIntegers |= prefersExactIntegers;
    return tflite::importTflite(path, file, own, builder);
  }
  // Only TFLite has reference kernels in integer arithmetic to be exact with.
  if (options.exactIntegers)
    throw CompileError(fmt::format("{}: --exact-integers is only for TFLite models", path));
  if (isProgram)
    return program::importProgram(path, file, options, builder);
  if (std::optional<std::string_view> description = describeOtherFormat(file.bytes))
    throw CompileError(fmt::format("{}: the file is {}", path, *description));
  if (options.selfTest)
    throw CompileError(fmt::format("{}: the file is not an MLIR program", path));
  // Protobuf has no magic number, so ONNX is what remains.
  onnx::importOnnx(path, file, options, builder);
}

} // namespace tensmith
