#include "tools/commands/Run.h"

#include "tools/support/Text.h"
#include "tools/values/ReadValues.h"
#include "tools/values/TensorText.h"

namespace tensmith::tools {

ResultHandler::ResultHandler(const RunOptions &options, std::span<const Port> ports)
    : ports(ports), comparing(!options.expectedOutputs.empty()), tolerance(options.tolerance),
      expected(withPlace("--expected-output",
                         [&] { return readExpectedResults(options.expectedOutputs, ports); })),
      writer(options.outputs, ports) {}

bool ResultHandler::handle(std::span<const HostTensor> results, std::FILE *log) {
  writer.write(results);
  size_t compared = 0;
  bool allMatch = true;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!expected[i])
      continue;
    ++compared;
    if (auto mismatch = findMismatch(results[i], *expected[i], tolerance)) {
      fmt::print(log, "[FAILED] result {}: {}\n", quote(ports[i].name), *mismatch);
      allMatch = false;
    }
  }
  if (comparing && allMatch)
    fmt::print(log, "[SUCCESS] {} of {} compared, and as expected\n", compared,
               countOf(results.size(), "result"));
  return allMatch;
}

void ResultHandler::printTheRest(std::span<const HostTensor> results) const {
  constexpr size_t kMostElements = 1024;
  for (size_t i = 0; i < results.size(); ++i)
    if (!comparing && !writer.handles(i))
      fmt::print("{}={}\n", ports[i].name, formatTensor(results[i], kMostElements));
}

bool run(const RunOptions &options) {
  Session session(options.session);
  session.setInputs(readInputs(options.inputs, session.signature().inputs));
  ResultHandler handler(options, session.signature().results);
  session.invoke();
  std::vector<HostTensor> results = session.results();
  bool asExpected = handler.handle(results, stdout);
  handler.printTheRest(results);
  return asExpected;
}

} // namespace tensmith::tools
