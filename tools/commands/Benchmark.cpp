#include "tools/commands/Benchmark.h"

#include "tools/profile/Ceilings.h"
#include "tools/profile/Report.h"
#include "tools/profile/Trace.h"
#include "tools/support/Text.h"
#include "tools/values/ReadValues.h"

#include <benchmark/benchmark.h>

#include <iostream>

namespace tensmith::tools {
namespace {

void configureLibrary(const BenchmarkOptions &options, const MemoryFile &report) {
  std::map<std::string, std::string> flags = options.libraryFlags;
  flags["format"] = options.format;
  flags["min_time"] = fmt::format("{}", options.length.calls ? 0 : options.length.seconds);
  // The library writes as it goes, so the user's file is only filled at the end.
  if (!options.reportPath.empty())
    flags["out"] = report.path();

  // The library keeps a pointer to the first argument.
  static std::string program = "tensmith";
  std::vector<std::string> words;
  for (const auto &[name, value] : flags)
    words.push_back(fmt::format("--benchmark_{}={}", name, value));
  std::vector<char *> arguments = {program.data()};
  for (std::string &word : words)
    arguments.push_back(word.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
}

void registerCall(Session &session, const BenchmarkOptions &options) {
  std::string name = "BM_" + session.signature().name;
  // A fixed count runs as one batch, since the library's own setting would change the row's name.
  int64_t calls = (options.length.calls.value_or(1) - 1) / options.batchSize + 1;
  auto *timing = benchmark::RegisterBenchmark(name.c_str(), [&, calls](benchmark::State &state) {
    while (state.KeepRunningBatch(calls * options.batchSize))
      for (int64_t call = 0; call < calls; ++call)
        session.invoke();
    state.SetItemsProcessed(state.iterations());
  });
  timing->MeasureProcessCPUTime()->UseRealTime();
}

} // namespace

void timeCalls(std::list<Session> &sessions, const BenchmarkOptions &options) {
  std::optional<OutputFile> reportFile;
  if (!options.reportPath.empty())
    reportFile.emplace(options.reportPath);
  MemoryFile report;
  configureLibrary(options, report);
  benchmark::AddCustomContext("target", sessions.front().target());
  benchmark::AddCustomContext("threads", std::to_string(sessions.front().threadCount()));
  for (Session &session : sessions)
    registerCall(session, options);

  // Debian's build of the library warns that it is a debug build. That costs nothing measurable
  // next to a call, and reads as if it were said of the model.
  static std::ostream discarded(nullptr);
  benchmark::BenchmarkReporter *display = benchmark::CreateDefaultDisplayReporter();
  display->SetErrorStream(&discarded);
  if (benchmark::RunSpecifiedBenchmarks(display) == 0)
    fail("--benchmark_filter does not match BM_{}", sessions.front().signature().name);
  std::cout.flush();

  if (reportFile) {
    reportFile->write(report.contents());
    reportFile->commit();
  }
}

bool benchmark(const BenchmarkOptions &options) {
  std::list<Session> sessions;
  Session &session = sessions.emplace_back(options.run.session);
  if (session.hasCollectives() && !options.length.calls)
    fail<UsageError>("every rank must make the same calls, so give their number, as in "
                     "--benchmark_min_time=100x");
  const Signature &signature = session.signature();
  session.setInputs(readInputs(options.run.inputs, signature.inputs, MissingInputs::Generate));
  ResultHandler handler(options.run, signature.results);
  std::optional<OutputFile> traceFile;
  if (!options.tracePath.empty())
    traceFile.emplace(options.tracePath);

  // Standard output stays valid JSON or CSV.
  std::FILE *log = options.format == "console" ? stdout : stderr;
  // The first call also pages in the weights, so that no timed one does.
  session.invoke();
  if (!handler.handle(session.results(), log))
    return false;

  bool isOnCpu = session.target().starts_with("cpu");
  fmt::print(log, "{}: {}{}\n", options.run.session.model.path, session.target(),
             isOnCpu ? ", " + countOf(session.threadCount(), "thread") : "");
  timeCalls(sessions, options);
  if (!options.profile && !traceFile)
    return true;

  Profile profile = recordProfile(session, options.length);
  if (traceFile) {
    traceFile->write(formatTrace(profile, signature.name));
    traceFile->commit();
  }
  if (options.profile)
    fmt::print(log, "\n{}",
               formatReport(profile, isOnCpu ? std::optional(measureCeilings(session.threadCount()))
                                             : std::nullopt));
  return true;
}

} // namespace tensmith::tools
