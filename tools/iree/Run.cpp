// The tools that take a module, and iree-run-mlir.
#include "runtime/module/Module.h"
#include "tools/cli/CommandLine.h"
#include "tools/cli/FlagValues.h"
#include "tools/commands/Benchmark.h"
#include "tools/commands/Inspect.h"
#include "tools/iree/RuntimeFlags.h"
#include "tools/iree/Tools.h"
#include "tools/iree/Values.h"
#include "tools/support/Text.h"
#include "tools/values/ReadValues.h"

#include <list>

namespace tensmith::tools::iree {
namespace {

using Tolerances = std::map<ElementType, Tolerance>;

Tolerances takeTolerances(Flags &flags) {
  using enum ElementType;
  std::string mode =
      flags.takeChoice("equality_mode", {"approximate", "exact", "absolute", "relative"});
  auto amount = [&](const std::string &name, const char *otherwise) {
    return parseAmount("--" + name, flags.take({name}).value_or(otherwise));
  };
  double relative = amount("expected_rtol", "1e-5");
  Tolerances tolerances;
  for (auto [type, usual] :
       {std::pair(F16, "1e-3"), {BF16, "1e-2"}, {F32, "1e-4"}, {F64, "1e-4"}}) {
    double threshold = amount(fmt::format("expected_{}_threshold", nameOf(type)), usual);
    tolerances[type] = mode == "exact" ? Tolerance{0, 0}
                       : mode == "relative"
                           ? Tolerance{0, threshold}
                           : Tolerance{threshold, mode == "absolute" ? 0 : relative};
  }
  return tolerances;
}

/// One call, and what becomes of its results.
class Call {
public:
  explicit Call(Flags &flags)
      : inputs(flags.takeAll({"input", "function_input"})), outputs(flags.takeAll({"output"})),
        expectedOutputs(flags.takeAll({"expected_output"})), tolerances(takeTolerances(flags)),
        mostElements(parseCount("--output_max_element_count",
                                flags.take({"output_max_element_count"}).value_or("1024"), 0,
                                INT64_MAX)),
        wantsStatistics(flags.takeSwitch({"print_statistics"})) {}

  bool run(const SessionOptions &options) {
    bool succeeded = run(Session(options));
    if (wantsStatistics)
      printStatistics();
    return succeeded;
  }

private:
  bool run(Session &&session) {
    session.setInputs(readInputs(session, inputs));
    std::vector<Port> ports = resultPorts(session);
    fmt::print("EXEC @{}\n", session.signature().name);
    if (!expectedOutputs.empty())
      return compare(session, ports);
    if (!outputs.empty() && outputs.size() != ports.size())
      fail("--output is given {} for {}", countOf(outputs.size(), "time"),
           countOf(ports.size(), "result"));
    Words files = outputs;
    std::ranges::replace(files, std::string("-"), std::string());
    ResultWriter writer(files, ports);
    session.invoke();
    std::vector<HostTensor> results = session.results();
    for (size_t i = 0; i < results.size(); ++i)
      if (outputs.empty() || outputs[i] == "-")
        fmt::print("{}{}\n", outputs.empty() ? fmt::format("result[{}]: ", i) : "",
                   formatResult(ports[i], results[i], mostElements));
    writer.write(results);
    return true;
  }

  bool compare(Session &session, std::span<const Port> ports) {
    auto expected = withPlace("--expected_output", [&] {
      return readExpectedResults(translateValues(expectedOutputs), ports);
    });
    session.invoke();
    std::vector<HostTensor> results = session.results();
    bool allMatch = true;
    for (size_t i = 0; i < results.size(); ++i) {
      if (!expected[i])
        continue;
      if (auto mismatch = findMismatch(results[i], *expected[i], tolerances[ports[i].element])) {
        fmt::print("[FAILED] result[{}]: {}\n", i, *mismatch);
        allMatch = false;
      }
    }
    if (allMatch)
      fmt::print("[SUCCESS] all function outputs matched their expected values.\n");
    return allMatch;
  }

  Words inputs, outputs, expectedOutputs;
  Tolerances tolerances;
  size_t mostElements;
  bool wantsStatistics;
};

bool withModule(const std::string &path, SessionOptions options,
                const std::function<bool(const SessionOptions &)> &body) {
  return withInputFile(path, [&](const std::string &file) {
    options.model = {.path = file, .isCompiled = true};
    return body(options);
  });
}

/// The one that is named, or else all that take no input.
Words functionsToRun(const LoadedModule &module, const SessionOptions &options) {
  if (!options.function.empty())
    return {options.function};
  Words names;
  for (const runtime::Signature &function : runtime::moduleOf(module.get()).signatures())
    if (function.input_count == 0)
      names.emplace_back(function.name);
  if (names.empty())
    fail("{}: every function takes inputs; name one with --function", options.model.path);
  return names;
}

bool timeFunctions(SessionOptions options, const Words &inputs, const BenchmarkOptions &timing) {
  auto module = std::make_shared<LoadedModule>(options.model);
  std::list<Session> sessions;
  for (const std::string &name :
       inputs.empty() ? functionsToRun(*module, options) : Words{options.function}) {
    options.function = name;
    Session &session = sessions.emplace_back(options, module);
    session.setInputs(readInputs(session, inputs));
    session.invoke();
  }
  timeCalls(sessions, timing);
  return true;
}

/// Reports as Google Test does. Returns whether all pass.
bool runTests(SessionOptions options) {
  auto module = std::make_shared<LoadedModule>(options.model);
  Words names = functionsToRun(*module, options);
  size_t passed = 0;
  for (const std::string &name : names) {
    options.function = name;
    Session session(options, module);
    fmt::print("[ RUN      ] module.{}\n", name);
    try {
      session.invoke();
      fmt::print("[       OK ] module.{}\n", name);
      ++passed;
    } catch (const Error &error) {
      fmt::print("{}\n[  FAILED  ] module.{}\n", error.what(), name);
    }
  }
  fmt::print("[  PASSED  ] {}.\n", countOf(passed, "test"));
  if (passed < names.size())
    fmt::print("[  FAILED  ] {}.\n", countOf(names.size() - passed, "test"));
  return passed == names.size();
}

} // namespace

bool runModule(Flags &flags, Compiler) {
  if (listDevices(flags))
    return true;
  SessionOptions session = takeSessionFlags(flags);
  Call call(flags);
  std::string path = takeModules(flags, session);
  flags.finish();
  return withModule(path, session,
                    [&](const SessionOptions &options) { return call.run(options); });
}

bool runMlir(Flags &flags, Compiler compiler) {
  flags.unwrap({"xcompiler", "xruntime"});
  SessionOptions session = takeSessionFlags(flags);
  Call call(flags);
  session.model = takeCompileFlags(flags, compiler);
  // The module never leaves this machine.
  Words &targets = session.model.compile.targets;
  if (session.device.starts_with("vulkan") && !targets.front().starts_with("vulkan"))
    targets = {"vulkan"};
  if (session.device.starts_with("cuda") && !targets.front().starts_with("cuda"))
    targets = {"cuda:local" + session.device.substr(std::string_view("cuda").size())};
  for (std::string &target : targets)
    if (target.starts_with("cpu"))
      target = "cpu";
  return withInputFile(flags.finish(/*takesFile=*/true).value_or("-"),
                       [&](const std::string &path) {
                         session.model.path = path;
                         return call.run(session);
                       });
}

bool benchmarkModule(Flags &flags, Compiler) {
  if (listDevices(flags))
    return true;
  SessionOptions session = takeSessionFlags(flags);
  Words inputs = flags.takeAll({"input", "function_input"});
  BenchmarkOptions timing;
  timing.libraryFlags["time_unit"] = flags.takeChoice("time_unit", {"ms", "us", "ns"});
  timing.batchSize =
      parseCount("--batch_size", flags.take({"batch_size"}).value_or("1"), 1, 1 << 30);
  parseGoogleBenchmarkFlags(flags.takeWords({"benchmark_"}), timing);
  bool wantsStatistics = flags.takeSwitch({"print_statistics"});
  // Scripts give one flag file to this tool and to iree-run-module.
  flags.ignore({"batch_concurrency", "output", "expected_", "equality_mode"});
  std::string path = takeModules(flags, session);
  flags.finish();
  withModule(path, session,
             [&](const SessionOptions &options) { return timeFunctions(options, inputs, timing); });
  if (wantsStatistics)
    printStatistics();
  return true;
}

bool checkModule(Flags &flags, Compiler) {
  SessionOptions session = takeSessionFlags(flags);
  bool shouldFail = flags.takeSwitch({"expect_failure"});
  std::string path = takeModules(flags, session);
  flags.finish();
  return withModule(path, session, runTests) != shouldFail;
}

bool dumpModule(Flags &flags, Compiler) {
  bool bytecode = flags.takeChoice("output", {"metadata", "disassembly", "all"}) != "metadata";
  std::string path = flags.finish(/*takesFile=*/true).value_or("-");
  return withModule(path, {}, [&](const SessionOptions &options) {
    inspect({.model = options.model, .bytecode = bytecode});
    return true;
  });
}

} // namespace tensmith::tools::iree
