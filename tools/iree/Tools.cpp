#include "tools/iree/Tools.h"

#include "tools/cli/CommandLine.h"
#include "tools/support/Error.h"
#include "tools/support/ExitStatus.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace tensmith::tools::iree {
namespace {

constexpr std::string_view kCompileFlags = R"(
  --iree-hal-target-device=local  --iree-hal-target-backends=llvm-cpu
  --iree-llvmcpu-target-cpu=host|NAME  --iree-llvmcpu-target-triple=x86_64-...
  --iree-input-demote-f64-to-f32=true|false
  --iree-parameter-import=[SCOPE=]FILE  --iree-parameter-export=[SCOPE=]FILE
  --iree-hal-dump-executable-files-to=DIR)";
constexpr std::string_view kCallFlags = R"(
  --function=NAME  --input=VALUE...  --parameters=[SCOPE=]FILE...
  --device=local-task|local-sync  --task_topology_group_count=N  --print_statistics)";
constexpr std::string_view kResultFlags = R"(
  --output=@FILE|+FILE|-...  --output_max_element_count=N
  --expected_output=VALUE...  --expected_f32_threshold=X  --expected_rtol=X)";

struct Tool {
  std::string_view name;
  bool (*run)(Flags &, Compiler);
  std::string_view usage[4];
};

constexpr Tool kTools[] = {
    {"iree-compile", compile, {"[FILE] [-o MODULE]", kCompileFlags}},
    {"iree-import-onnx",
     importOnnx,
     {"FILE [-o FILE] [--data-dir=DIR] [--no-verify]",
      "\n  --externalize-params  --params-scope=NAME  --save-params-to=FILE  --no-save-params"}},
    {"iree-import-tflite", importTflite, {"FILE -o FILE"}},
    {"iree-run-mlir", runMlir, {"[FILE]", kCompileFlags, kCallFlags, kResultFlags}},
    {"iree-run-module", runModule, {"--module=FILE", kCallFlags, kResultFlags}},
    {"iree-benchmark-module",
     benchmarkModule,
     {"--module=FILE", kCallFlags, "\n  --time_unit=ms|us|ns  --batch_size=N  --benchmark_*"}},
    {"iree-check-module", checkModule, {"--module=FILE [--device=D] [--expect_failure]"}},
    {"iree-dump-module", dumpModule, {"[--output=metadata|disassembly] FILE"}},
    {"iree-create-parameters",
     createParameters,
     {"--output=FILE [--alignment=N] [--quiet]",
      "\n  --splat=NAME=SHAPExTYPE[=VALUE]...  --data=NAME=SHAPExTYPE[=VALUE]..."}},
    {"iree-convert-parameters",
     convertParameters,
     {"--parameters=[SCOPE=]FILE... --output=FILE [--quiet]",
      "\n  --exclude=NAME...  --rename=OLD=NEW...  --splat=NAME[=TYPE=VALUE]...  --strip"}},
    {"iree-dump-parameters",
     dumpParameters,
     {"--parameters=[SCOPE=]FILE... [--extract=[SCOPE::]NAME=FILE]..."}},
};

bool run(const Tool &tool, const Words &words, Compiler compiler) {
  Flags flags(words);
  bool wantsHelp = flags.takeSwitch({"help", "h"});
  if (!wantsHelp && !flags.takeSwitch({"version"}))
    return tool.run(flags, compiler);
  fmt::print("{}, as Tensmith {} stands in for it\n", tool.name, TENSMITH_VERSION);
  if (wantsHelp)
    fmt::print("\nUsage: {} {}\n  --flagfile=FILE\n\ndocs/moving-from-iree.md has the rest.\n",
               tool.name, fmt::join(tool.usage, ""));
  return true;
}

} // namespace

int runByName(int argc, char **argv, Compiler compiler) {
  std::string name = std::filesystem::path(argv[0]).filename();
  const Tool *tool = std::ranges::find(kTools, name, &Tool::name);
  if (tool == std::end(kTools))
    return runCommandLine(argc, argv, compiler);
  // IREE has no status of its own for wrong usage.
  return exitStatusOf([&] { return run(*tool, {argv + 1, argv + argc}, compiler); }) != 0;
}

bool withCopy(const MemoryFile &copy, std::string_view name,
              const std::function<bool(const std::string &)> &body) {
  std::string path = copy.path();
  try {
    return body(path);
  } catch (const std::runtime_error &error) {
    std::string message = error.what();
    for (size_t at = 0; (at = message.find(path, at)) != message.npos; at += name.size())
      message.replace(at, path.size(), name);
    throw Error(message);
  }
}

bool withInputFile(const std::string &path, const std::function<bool(const std::string &)> &body) {
  if (path != "-")
    return body(path);
  if (::isatty(STDIN_FILENO))
    fail("no file is given, and standard input is a terminal; see --help");
  MemoryFile copy;
  std::ios::sync_with_stdio(false);
  std::ofstream(copy.path(), std::ios::binary) << std::cin.rdbuf();
  return withCopy(copy, "<stdin>", body);
}

} // namespace tensmith::tools::iree
