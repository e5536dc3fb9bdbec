#include "tools/cli/CommandLine.h"

#include "tools/cli/FlagValues.h"
#include "tools/commands/Benchmark.h"
#include "tools/commands/Check.h"
#include "tools/commands/Inspect.h"
#include "tools/commands/Params.h"
#include "tools/commands/Run.h"
#include "tools/commands/Tune.h"
#include "tools/commands/Verify.h"
#include "tools/parameters/Archive.h"
#include "tools/session/Tuning.h"
#include "tools/support/ExitStatus.h"
#include "tools/support/Text.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace tensmith::tools {
namespace {

using Words = std::vector<std::string>;
/// What to do once the flags are parsed. It returns false for a failure that it has reported.
using Action = std::function<bool()>;

constexpr const char *kValuesHelp = R"(Values:
  @x.npy  @xs.npz         NumPy files; a .npz gives its arrays by name
  2x2xf32=[1 2][3 4]      a tensor in row-major order
  2x2xf32=7  2x2xf32      one value for every element; zeros
  2x2xf32=@x.bin          raw little-endian bytes
  42  3.5                 a scalar of the type that the function has there
Values go in the order that `inspect` lists, or by name: --input=mask=@m.npy.
Types: i1 i8 i16 i32 i64 ui8 ui16 ui32 ui64 f16 bf16 f32 f64.
)";

/// A flag that takes one value. If it is given again, the last one counts.
CLI::Option *addValue(CLI::App &command, const std::string &name, const std::string &valueName,
                      const std::string &help,
                      const std::function<void(const std::string &)> &store) {
  return command.add_option_function<std::string>(name, store, help)
      ->type_name(valueName)
      ->take_last();
}

auto into(std::string &value) {
  return [&value](const std::string &text) { value = text; };
}

/// A flag that can be repeated, with one value each time.
CLI::Option *addList(CLI::App &command, const std::string &name, const std::string &valueName,
                     const std::string &help, const std::function<void(const Words &)> &store) {
  return command.add_option_function<Words>(name, store, help)
      ->type_name(valueName)
      ->allow_extra_args(false);
}

auto into(Words &values) {
  return [&values](const Words &texts) { values = texts; };
}

auto into(std::vector<ParameterFile> &files) {
  return [&files](const Words &texts) {
    std::ranges::transform(texts, std::back_inserter(files), parseParameterFile);
  };
}

CLI::Option *addChoice(CLI::App &command, const std::string &name, const Words &choices,
                       const std::string &help,
                       const std::function<void(const std::string &)> &store) {
  return addValue(command, name, fmt::to_string(fmt::join(choices, "|")), help,
                  [=](const std::string &text) {
                    if (std::ranges::count(choices, lowercase(trim(text))) == 0)
                      fail<UsageError>("{} takes one of {}; got {}", name, fmt::join(choices, ", "),
                                       quote(text));
                    store(lowercase(trim(text)));
                  });
}

void addTargets(CLI::App &command, ModelOptions &model) {
  CompileOptions &compile = model.compile;
  addList(command, "--target", "T",
          "What to compile for: cpu (this machine, the default), cpu:x86-64-v1 to -v4, cpu:x86-64\n"
          "for all four, cpu:aarch64, cpu:riscv64, cpu:riscv32, cpu:cortex-m4, cpu:cortex-m55,\n"
          "cpu:TRIPLE[:CPU][:+features][:ABI]; portable (checked bytecode, for any processor);\n"
          "cuda (this machine's GPU), cuda:sm_NN; rocm:CHIP;\n"
          "vulkan (any GPU), vulkan:local, vulkan:TRIPLE; or metal.\nThe module carries every "
          "target given",
          into(compile.targets))
      ->group("Compiling");
  addChoice(command, "--precision", {kPrecisions.begin(), kPrecisions.end()},
            "How an f32 model's weights and activations are stored (f32). Sums stay f32.\n"
            "tf32 stores f32, and lets CUDA round the operands of products.\n"
            "i16 stores f32, and lets x86-64 round one row that meets weights in blocks",
            [&](const std::string &name) { setPrecision(name, compile); })
      ->group("Compiling");
  Words loaders = {"embedded", "system"};
  if (command.get_name() == "compile")
    loaders.emplace_back("static");
  addChoice(command, "--loader", loaders,
            "How a CPU's kernels are loaded (embedded). perf and gdb see into a system library;\n"
            "`compile` can also write a static object and its header, to link into a program",
            [&](const std::string &name) {
              using enum CompileOptions::Loader;
              compile.loader = name == "system" ? System : name == "static" ? Static : Embedded;
            })
      ->group("Compiling");
  addChoice(command, "--bindings", {"descriptors", "addresses"},
            "How Vulkan kernels get their buffers (descriptors)",
            [&](const std::string &mode) { compile.bindsByAddress = mode == "addresses"; })
      ->group("Compiling");
  command
      .add_flag("--check-memory", compile.checksMemory,
                "Run each kernel on poisoned buffers between guards; much slower")
      ->group("Compiling");
}

void addDeviceFlags(CLI::App &command, SessionOptions &session) {
  addValue(command, "--device", "D", "One that `devices` lists (the best that can run the module)",
           [&](auto &text) { session.device = lowercase(trim(text)); });
  addValue(command, "--threads", "N", "How many threads to use (one for each core)",
           [&](auto &text) { session.threads = parseCount("--threads", text, 0, 1024); });
}

void addLimits(CLI::App &command, tensmith_limits &limits) {
  command.add_flag("--portable-only", limits.portable_only, "Refuse native code")
      ->group("Untrusted modules");
  addValue(command, "--max-bytes", "N", "The most memory that the module may take",
           [&](auto &text) { limits.max_bytes = parseCount("--max-bytes", text, 1, INT64_MAX); })
      ->group("Untrusted modules");
  addValue(command, "--max-steps", "N", "The most operations on elements that a call may take",
           [&](auto &text) { limits.max_steps = parseCount("--max-steps", text, 1, INT64_MAX); })
      ->group("Untrusted modules");
}

void addParameters(CLI::App &command, SessionOptions &session) {
  addList(command, "--parameters", "[SCOPE=]FILE",
          "An IRPA, safetensors or GGUF file with weights that the module names, or that\n"
          "are its inputs",
          into(session.parameters));
}

void addModel(CLI::App &command, ModelOptions &model, Compiler compiler, const std::string &help) {
  model.compiler = compiler;
  command.add_option(compiler ? "MODEL" : "MODULE", model.path, compiler ? help : "A .tsm file")
      ->required()
      ->type_name("");
  if (!compiler)
    return;
  addTargets(command, model);
  addList(command, "--shape", "INPUT=DIMS",
          "Fix an input's shape, as in ids=1x128; a ? leaves that dimension as it is",
          [&](const Words &shapes) {
            for (const std::string &shape : shapes)
              parseShape(shape, model.compile);
          })
      ->group("Compiling");
  command
      .add_flag("--exact-integers", model.compile.exactIntegers,
                "Give a quantized TFLite model the very bits of the reference kernels; slower")
      ->group("Compiling");
  addList(command, "--import-parameters", "[SCOPE=]FILE",
          "Embed the parameters that the model names and this file has",
          into(model.compile.importParameters))
      ->group("Compiling");
  addList(command, "--link", "FILE",
          "An object file, SPIR-V or PTX with kernels that the program declares",
          into(model.compile.kernelFiles))
      ->group("Compiling");
  addValue(command, "--tuning", "FILE", "Use the tiles that `tensmith tune` found best",
           [&](auto &text) { model.compile.tuner = readTuning(text); })
      ->group("Compiling");
  addValue(
      command, "--debug-level", "0-3", "How much a GPU executable tells of its sources (2)",
      [&](auto &text) { model.compile.debugLevel = int(parseCount("--debug-level", text, 0, 3)); })
      ->group("Compiling");
  addValue(command, "--dump", "DIR", "Write the IR after the import and each pass, and the shaders",
           [&](auto &text) { model.compile.dumpDirectories = {text}; })
      ->group("Compiling");
}

constexpr const char *kModuleOrModel = "A .tsm module, or a model to compile in memory";

void addRunFlags(CLI::App &command, RunOptions &options, Compiler compiler,
                 const char *modelHelp = kModuleOrModel) {
  SessionOptions &session = options.session;
  addModel(command, session.model, compiler, modelHelp);
  addList(command, "--input", "[NAME=]VALUE", "The next input, or the one named",
          into(options.inputs));
  addList(command, "--output", "[NAME=]DEST",
          "Where a result goes: @FILE, +FILE to append, - to print it in full, or\n"
          "nothing to drop it. A file not named .npy gets raw bytes",
          into(options.outputs));
  addList(command, "--expected-output,--expected_output", "[NAME=]VALUE",
          "Compare a result, and exit with 1 if it differs; (ignored) skips one",
          into(options.expectedOutputs));
  addValue(command, "--atol", "X", "Absolute tolerance (1e-4; 1e-3 for f16, 1e-2 for bf16)",
           [&](auto &text) { options.tolerance.absolute = parseAmount("--atol", text); });
  addValue(command, "--rtol", "X", "Relative tolerance (1e-5)",
           [&](auto &text) { options.tolerance.relative = parseAmount("--rtol", text); });
  addValue(command, "--function", "NAME", "The function to call, if the module has several",
           into(session.function));
  addParameters(command, session);
  addList(command, "--import", "FILE",
          "A module or a shared library with functions that the program declares",
          into(session.imports));
  addDeviceFlags(command, session);
  addLimits(command, session.limits);
}

/// The library answers a bad value by exiting with 0, so every value is checked here.
void addGoogleBenchmarkFlags(CLI::App &command, BenchmarkOptions &options) {
  auto passOn = [&flags = options.libraryFlags](const char *name) {
    return [&flags, name](const std::string &value) { flags[name] = value; };
  };
  const Words formats = {"console", "json", "csv"};
  command.option_defaults()->group("Google Benchmark");
  addValue(command, "--benchmark_min_time", "2s|10x",
           "Time for at least this long (0.5s), or exactly this many calls",
           [&](auto &text) { options.length = parseRunLength("--benchmark_min_time", text); });
  addValue(command, "--benchmark_min_warmup_time", "SECONDS", "Call for this long before timing",
           [store = passOn("min_warmup_time")](auto &text) {
             store(fmt::to_string(parseAmount("--benchmark_min_warmup_time",
                                              text.substr(0, text.size() - text.ends_with('s')))));
           });
  addValue(command, "--benchmark_repetitions", "N",
           "Repeat, and add the mean, the median and the deviation",
           [store = passOn("repetitions")](auto &text) {
             store(fmt::to_string(parseCount("--benchmark_repetitions", text, 1, 1'000'000)));
           });
  addChoice(command, "--benchmark_time_unit", {"ms", "us", "ns", "s"}, "The unit of times (ms)",
            passOn("time_unit"));
  addChoice(command, "--benchmark_format", formats, "The format of standard output (console)",
            into(options.format));
  addValue(command, "--benchmark_out", "FILE", "Write the report to a file as well",
           into(options.reportPath));
  addChoice(command, "--benchmark_out_format", formats, "That file's format (json)",
            passOn("out_format"));
  addChoice(command, "--benchmark_color", {"auto", "true", "false"}, "Whether to use color (auto)",
            passOn("color"));
  addValue(command, "--benchmark_filter", "REGEX", "Time the function only if its row matches",
           passOn("filter"));

  constexpr std::pair<const char *, const char *> kSwitches[] = {
      {"report_aggregates_only", "Leave out the single repetitions"},
      {"display_aggregates_only", "The same, but keep them in the file"},
      {"counters_tabular", "Give calls per second a column"},
      {"enable_random_interleaving", "Shuffle the repetitions"},
      {"list_tests", "Print the row's name, and time nothing"},
  };
  for (auto [name, help] : kSwitches)
    command.add_flag_function(
        fmt::format("--benchmark_{}", name),
        [store = passOn(name)](int64_t count) { store(count > 0 ? "true" : "false"); }, help);
}

Action defineCompile(CLI::App &command, Compiler compiler) {
  struct Options {
    ModelOptions model;
    std::string outputPath;
  };
  auto options = std::make_shared<Options>();
  addValue(command, "-o,--output", "FILE", "The module to write; - is standard output",
           into(options->outputPath))
      ->required();
  addModel(command, options->model, compiler, "An ONNX, TFLite or MLIR file");
  addValue(command, "--export-parameters", "[SCOPE=]FILE",
           "Move the weights to a .irpa, .safetensors or .gguf file",
           [&model = options->model](auto &text) { model.exportTo = parseParameterFile(text); })
      ->group("Compiling");
  addChoice(command, "--emit", {"module", "object", "header"},
            "A module (the default); or, of MLIR functions on memrefs, an object or its C header",
            [&emit = options->model.compile.emit](const std::string &kind) {
              using enum CompileOptions::Emit;
              emit = kind == "object" ? Object : kind == "header" ? Header : Module;
            });
  command.footer("Example:\n  tensmith compile bert.onnx -o bert.tsm --shape=input_ids=1x128");
  return [options] {
    if (const CompileOptions &compile = options->model.compile;
        compile.loader != CompileOptions().loader && compile.emit != CompileOptions().emit)
      fail<UsageError>("--loader applies to a module, and not to what --emit asks for");
    if (options->model.compile.loader == CompileOptions::Loader::Static)
      options->model.objectPath = std::exchange(options->outputPath, "");
    compileToFile(options->model, options->outputPath == "-" ? "/dev/stdout" : options->outputPath);
    return true;
  };
}

Action defineRun(CLI::App &command, Compiler compiler) {
  auto options = std::make_shared<RunOptions>();
  addRunFlags(command, *options, compiler);
  command.footer(fmt::format("{}\nExample:\n  {} run m.tsm --input=@image.npy --output=@scores.npy",
                             kValuesHelp, command.get_parent()->get_name()));
  return [options] { return run(*options); };
}

Action defineBenchmark(CLI::App &command, Compiler compiler) {
  auto options = std::make_shared<BenchmarkOptions>();
  addRunFlags(command, options->run, compiler);
  command.add_flag("--profile", options->profile,
                   "List each launch's time and speed, against this machine's ceilings");
  addValue(command, "--trace", "FILE", "Write a timeline that Perfetto opens",
           into(options->tracePath));
  addGoogleBenchmarkFlags(command, *options);
  command.footer(
      fmt::format("{}An input of fixed shape can be left out: it gets random floats or "
                  "zero integers.\n\nExample:\n  {} benchmark m.tsm --threads=1 --profile",
                  kValuesHelp, command.get_parent()->get_name()));
  return [options] { return benchmark(*options); };
}

Action defineTune(CLI::App &command, Compiler compiler) {
  auto options = std::make_shared<TuneOptions>();
  addValue(command, "-o", "FILE", "The JSON file to write, for `compile --tuning`",
           into(options->outputPath))
      ->required();
  addRunFlags(command, options->run, compiler, "The model");
  addValue(
      command, "--candidates", "N", "How many tiles to try for each product (8)",
      [options](auto &text) { options->candidates = parseCount("--candidates", text, 1, 999); });
  command.footer("Example:\n  tensmith tune m.onnx --target=cuda --precision=f16 -o tiles.json");
  return [options] { return tune(*options); };
}

Action defineInspect(CLI::App &command, Compiler compiler) {
  auto options = std::make_shared<InspectOptions>();
  addModel(command, options->model, compiler, kModuleOrModel);
  command.add_flag("--json", options->json, "Print JSON");
  command.add_flag("--bytecode", options->bytecode, "Disassemble the host program too");
  return [options] {
    inspect(*options);
    return true;
  };
}

Action defineDevices(CLI::App &command, Compiler) {
  auto showsTargets = std::make_shared<bool>();
  command.add_flag("--targets", *showsTargets,
                   "Give the --target that suits each, for compiling elsewhere");
  return [showsTargets] {
    auto print = [](void *withTarget, const tensmith_device_info *device) {
      fmt::print("{:10} {}\n", device->name,
                 *static_cast<bool *>(withTarget) ? device->target : device->description);
    };
    tensmith_device_list(print, showsTargets.get());
    return true;
  };
}

Action defineCheck(CLI::App &command, Compiler compiler) {
  auto options = std::make_shared<CheckOptions>();
  options->session.model.compiler = compiler;
  command.add_option("FILE", options->paths, "MLIR programs that check their own results")
      ->required()
      ->type_name("");
  addTargets(command, options->session.model);
  addDeviceFlags(command, options->session);
  addLimits(command, options->session.limits);
  command.footer("Example:\n  tensmith check tests/*.mlir");
  return [options] { return checkFiles(*options); };
}

/// It has no limits, since it would take one that is reached for a fault.
Action defineVerify(CLI::App &command, Compiler compiler) {
  auto options = std::make_shared<VerifyOptions>();
  SessionOptions &session = options->session;
  addModel(command, session.model, compiler, "An ONNX, TFLite or MLIR file");
  // It runs both with these checks and without.
  command.remove_option(command.get_option("--check-memory"));
  addList(command, "--input", "[NAME=]VALUE", "The next input, or the one named",
          into(options->inputs));
  addValue(command, "--tolerance", "X",
           "The difference allowed, as a share of a tensor's largest element\n"
           "(5e-4; 1e-10 for f64, 2e-2 for f16, 1e-1 for bf16)",
           [options](auto &text) { options->tolerance = parseAmount("--tolerance", text); });
  addValue(command, "--reproducer", "DIR", "Where to save the nodes that fail (reproducer)",
           into(options->reproducerFolder));
  addValue(command, "--function", "NAME", "The function to call, if the model has several",
           into(session.function));
  addParameters(command, session);
  addDeviceFlags(command, session);
  command.footer(fmt::format("{}An input of fixed shape can be left out: it gets random floats or "
                             "zero integers.\n\nExample:\n  tensmith verify m.onnx --target=vulkan",
                             kValuesHelp));
  return [options] { return verify(*options); };
}

void addArchiveFlags(CLI::App &command, ArchiveOptions &output) {
  addValue(command, "-o,--output", "FILE", "The .irpa, .safetensors or .gguf file to write",
           into(output.path))
      ->required();
  addValue(command, "--alignment", "N", "Start each parameter at a multiple of N bytes (64)",
           [&](auto &text) { output.alignment = parseCount("--alignment", text, 0, INT64_MAX); });
  command.add_flag("--quiet", output.quiet, "Do not list what was written");
}

void addInputFiles(CLI::App &command, std::vector<ParameterFile> &files) {
  command
      .add_option_function<Words>("FILE,--parameters", into(files),
                                  "IRPA, safetensors or GGUF files, each as [SCOPE=]FILE")
      ->type_name("")
      ->required();
}

Action defineParams(CLI::App &command, Compiler compiler) {
  struct Options {
    CreateOptions create;
    ConvertOptions convert;
    DumpOptions dump;
    PackOptions pack;
  };
  auto options = std::make_shared<Options>();
  command.require_subcommand(1);

  CLI::App &create = *command.add_subcommand("create", "Make a file from values and arrays");
  addList(create, "--splat", "NAME=TYPE[=VALUE]",
          "One value for every element, which takes no room", into(options->create.splats));
  addList(create, "--data", "NAME=TYPE[=VALUE]",
          "Stored elements. Also NAME=@FILE.npy, or NAME=[TYPE=]@FILE for raw bytes",
          into(options->create.data));
  addList(create, "--external", "NAME=[TYPE=]@FILE[:OFFSET]",
          "Refer to a file beside the archive. IREE cannot read such an entry",
          into(options->create.externals));
  create.add_flag("--append", options->create.append, "Keep the parameters that the file has");
  addArchiveFlags(create, options->create.output);
  create.footer(
      "Example:\n  tensmith params create --data=w=@w.npy --splat=b=16xf32=0.5 -o p.irpa");

  CLI::App &convert = *command.add_subcommand("convert", "Merge files, and change their format");
  addInputFiles(convert, options->convert.inputs);
  addList(convert, "--exclude", "NAME", "Leave a parameter out", into(options->convert.excludes));
  addList(convert, "--rename", "OLD=NEW", "Rename a parameter", into(options->convert.renames));
  addList(convert, "--splat", "NAME[=TYPE=VALUE]", "Replace a parameter by one value, or by zeros",
          into(options->convert.splats));
  convert.add_flag("--strip", options->convert.strip, "Replace all other parameters by zeros");
  addArchiveFlags(convert, options->convert.output);

  CLI::App &dump = *command.add_subcommand("dump", "List parameters, and extract them");
  addInputFiles(dump, options->dump.inputs);
  dump.add_flag("--types", options->dump.types, "List types and shapes too, where they are known");
  addList(dump, "--extract", "[SCOPE::]NAME=FILE", "Save a parameter as .npy, or else as raw bytes",
          into(options->dump.extracts));

  CLI::App &pack = *command.add_subcommand(
      "pack", "Save a module's weights as its kernels read them, so that it loads at once");
  addModel(pack, options->pack.session.model, compiler, kModuleOrModel);
  addParameters(pack, options->pack.session);
  addDeviceFlags(pack, options->pack.session);
  addLimits(pack, options->pack.session.limits);
  addArchiveFlags(pack, options->pack.output);

  return [options, &create, &convert, &dump] {
    if (create.parsed())
      createParameters(options->create);
    else if (convert.parsed())
      convertParameters(options->convert);
    else if (dump.parsed())
      dumpParameters(options->dump);
    else
      packParameters(options->pack);
    return true;
  };
}

struct Command {
  const char *name;
  const char *summary;
  Action (*define)(CLI::App &, Compiler);
  bool needsCompiler = false;
};

constexpr Command kCommands[] = {
    {"compile", "Compile a model into a module", defineCompile, true},
    {"run", "Call a function once, and print, save or check its results", defineRun},
    {"benchmark", "Time a function, and show where the time goes", defineBenchmark},
    {"tune", "Time the tiles of a model's products on a GPU, and save the best", defineTune, true},
    {"inspect", "Show a module's signatures, targets, kernels and memory", defineInspect},
    {"check", "Run self-checking MLIR programs", defineCheck, true},
    {"verify", "Find the first node of a model whose result goes wrong", defineVerify, true},
    {"devices", "List the devices that this machine has", defineDevices},
    {"params", "Make, convert and list files of weights", defineParams},
};

Words readArguments(int argc, char **argv) {
  Words words;
  for (std::string_view word : std::span(argv + 1, argc - 1)) {
    // A script with Windows line ends leaves a carriage return on each line's last word.
    if (word == "\r")
      continue;
    if (word.ends_with('\r'))
      word.remove_suffix(1);
    // CLI11 would take the next word as the value of "--output=".
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      words.insert(words.end(), {std::string(word.substr(0, word.size() - 1)), ""});
    else
      words.emplace_back(word);
    constexpr std::string_view kRank = "{rank}";
    for (size_t at = 0; (at = words.back().find(kRank)) != word.npos;)
      words.back().replace(at, kRank.size(), std::to_string(tensmith_rank()));
  }
  return words;
}

bool parseAndRun(Words words, Compiler compiler) {
  CLI::App app(compiler ? "Compiles machine-learning models ahead of time, and runs them."
                        : "Runs the modules that `tensmith compile` writes.",
               compiler ? "tensmith" : "tensmith-runtime");
  app.set_version_flag("--version", app.get_name() + " " TENSMITH_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");

  std::map<std::string, Action> actions;
  for (const Command &command : kCommands)
    if (compiler || !command.needsCompiler)
      actions[command.name] = command.define(
          *app.add_subcommand(command.name, command.summary)->group("Commands"), compiler);
  app.footer(fmt::format("`{} COMMAND --help` lists a command's flags.", app.get_name()));

  if (words.empty())
    fail<UsageError>("no command is given\n\n{}", app.help());
  std::string name = words.front();
  if (!actions.contains(name) && std::ranges::count(kCommands, name, &Command::name) > 0)
    fail<UsageError>("tensmith-runtime has no compiler; use `tensmith {}`", name);
  if (!name.starts_with('-') && !actions.contains(name))
    fail<UsageError>("{} is not a command\n\n{}", quote(name), app.help());

  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success &request) {
    return app.exit(request) == 0;
  } catch (const CLI::ParseError &error) {
    fail<UsageError>("{}\nsee `{}{} --help`", error.what(), app.get_name(),
                     actions.contains(name) ? " " + name : "");
  }
  return actions.at(app.get_subcommands().front()->get_name())();
}

} // namespace

void parseGoogleBenchmarkFlags(Words words, BenchmarkOptions &options) {
  CLI::App app;
  addGoogleBenchmarkFlags(app, options);
  std::ranges::reverse(words);
  app.parse(words);
}

int runCommandLine(int argc, char **argv, Compiler compiler) {
  return exitStatusOf([&] { return parseAndRun(readArguments(argc, argv), compiler); });
}

} // namespace tensmith::tools
