// iree-import-onnx and iree-import-tflite. Tensmith reads both formats itself and knows them by
// their content, so these check the model and copy it where IREE's would translate it to MLIR.
#include "tools/iree/OnnxFile.h"
#include "tools/iree/Tools.h"
#include "tools/support/Error.h"
#include "tools/support/OutputFile.h"

#include <unistd.h>

#include <fstream>
#include <sstream>

namespace tensmith::tools::iree {
namespace {

/// Fails as compiling would, but stops once the model has been imported.
void requireImportable(const std::string &path, Compiler compiler) {
  struct Imported {};
  if (!compiler)
    fail("this tool has no compiler");
  CompileOptions options;
  options.progress = [](std::string_view stage, size_t, size_t) {
    if (stage != "import")
      throw Imported();
  };
  try {
    compiler(path, options, [](auto) {});
  } catch (const Imported &) {
    return;
  }
}

std::string takeModel(Flags &flags) {
  std::optional<std::string> path = flags.finish(/*takesFile=*/true);
  if (!path)
    fail("no model is given; see --help");
  return *path;
}

std::string pathToWrite(const std::string &output) {
  if (output == "-" && ::isatty(STDOUT_FILENO))
    fail("the result is not text; name a file for it with -o");
  return output == "-" ? "/dev/stdout" : output;
}

/// For `--NAME` and `--no-NAME`.
bool takeToggle(Flags &flags, const std::string &name, bool otherwise) {
  bool isOn = flags.takeSwitch({name}, otherwise);
  return !flags.takeSwitch({"no-" + name}) && isOn;
}

/// Its path is empty if no file is to be written. Absent if the weights stay in the module.
std::optional<ParameterFile> takeParameterFile(Flags &flags, const std::string &output) {
  ParameterFile file{flags.take({"params-scope"}).value_or("model"),
                     flags.take({"save-params-to"}).value_or("")};
  bool saves = takeToggle(flags, "save-params", true);
  if (!takeToggle(flags, "externalize-params", false))
    return std::nullopt;
  flags.refuse({"externalize-inputs-threshold"}, "an input cannot become a parameter");
  if (!saves)
    file.path.clear();
  else if (file.path.empty() && output == "-")
    fail("--externalize-params needs -o, --save-params-to or --no-save-params");
  else if (file.path.empty())
    file.path = std::filesystem::path(output).replace_extension().string() + "_params.irpa";
  return file;
}

void dropOtherOnnxFlags(Flags &flags) {
  // These steer only how IREE gets the model into MLIR.
  flags.takeAll({"opset-version", "param-gb-threshold", "externalize-inputs-threshold"});
  for (const char *name : {"data-prop", "large-model"})
    takeToggle(flags, name, false);
  if (flags.take({"num-elements-threshold"}))
    fmt::print(stderr, "warning: --num-elements-threshold has no effect in Tensmith\n");
}

} // namespace

bool importOnnx(Flags &flags, Compiler compiler) {
  flags.allowSeparateValues();
  std::string output = flags.take({"o"}).value_or("-");
  std::optional<std::string> dataFolder = flags.take({"data-dir"});
  bool verifies = !flags.takeSwitch({"no-verify"});
  std::optional<ParameterFile> parameters = takeParameterFile(flags, output);
  dropOtherOnnxFlags(flags);
  OnnxCopy copy{takeModel(flags)};
  copy.dataFolder = dataFolder.value_or(std::filesystem::path(copy.from).parent_path());
  if (parameters)
    copy.parameterScope = parameters->scope;
  output = pathToWrite(output);

  auto examine = [&](const std::string &path) {
    if (parameters && !parameters->path.empty()) {
      requireDifferentFiles(parameters->path, output);
      // Only compiling shows which initializers are weights.
      compileToFile({.path = path, .compiler = compiler, .exportTo = *parameters}, "/dev/null");
    } else if (verifies) {
      requireImportable(path, compiler);
    }
    return true;
  };
  if (dataFolder) {
    // The compiler looks for data only beside the model.
    MemoryFile whole;
    writeOnnxCopy(copy, whole.path());
    withCopy(whole, copy.from, examine);
  } else {
    examine(copy.from);
  }
  writeOnnxCopy(copy, output);
  return true;
}

bool importTflite(Flags &flags, Compiler compiler) {
  flags.allowSeparateValues();
  std::string output = pathToWrite(flags.takeRequired({"o", "output-path"}));
  flags.take({"output-format"});
  flags.refuse({"input-array", "output-array"}, "the model keeps its own inputs and outputs");
  std::string input = takeModel(flags);
  requireDifferentFiles(output, input);
  requireImportable(input, compiler);
  std::ostringstream bytes;
  bytes << std::ifstream(input, std::ios::binary).rdbuf();
  if (bytes.view().find("TFL3", 4) != 4)
    fail("{}: the file is not a TensorFlow Lite model", input);
  OutputFile file(output);
  file.write(bytes.view());
  file.commit();
  return true;
}

} // namespace tensmith::tools::iree
