#include "tools/commands/Check.h"

#include "compiler/base/SelfTest.h"
#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Elements.h"

#include <cmath>
#include <cstring>

namespace tensmith::tools {
namespace {

using Check = SelfTest::Check;

HostTensor tensorOf(const SelfTest::Input &input) {
  return filledWith({input.type, input.shape}, std::as_bytes(std::span(input.bytes)));
}

/// How many floats lie from one finite float to another.
uint64_t ulpsBetween(size_t size, const std::byte *a, const std::byte *b) {
  uint64_t x = 0, y = 0, sign = uint64_t{1} << (8 * size - 1);
  std::memcpy(&x, a, size);
  std::memcpy(&y, b, size);
  return (x ^ y) & sign ? (x & ~sign) + (y & ~sign) : std::max(x, y) - std::min(x, y);
}

bool holds(const Check &check, ElementType type, const std::byte *actual,
           const std::byte *expected) {
  if (!isFloat(type))
    return std::memcmp(actual, expected, storageBytes(type)) == 0;
  double a = loadFloat(type, actual), b = loadFloat(type, expected);
  if (check.kind == Check::Equal)
    return a == b;
  bool isSame = a == b || (std::isnan(a) && std::isnan(b));
  if (!isSame && (!std::isfinite(a) || !std::isfinite(b)))
    return false;
  if (check.kind == Check::AlmostEqual)
    return isSame ||
           std::abs(a - b) <= check.absoluteTolerance + check.relativeTolerance * std::abs(b);
  uint64_t ulps = isSame ? 0 : ulpsBetween(storageBytes(type), actual, expected);
  return check.fewestUlps <= ulps && ulps <= check.mostUlps;
}

std::optional<std::string> findFailure(const Check &check, const HostTensor &actual,
                                       const HostTensor &expected) {
  if (actual.type() != expected.type())
    return fmt::format("expected {}, got {}", formatType(expected.type()),
                       formatType(actual.type()));
  ElementType type = actual.elementType();
  size_t failures = 0, first = 0;
  for (size_t n = 0; n < actual.elementCount(); ++n)
    if (!holds(check, type, actual.element(n), expected.element(n)) && failures++ == 0)
      first = n;
  if (failures == 0)
    return std::nullopt;
  return fmt::format("at {}, expected {}, got {} ({} of {} differ)", formatPosition(actual, first),
                     formatElement(type, expected.element(first)),
                     formatElement(type, actual.element(first)), failures,
                     countOf(actual.elementCount(), "element"));
}

/// What has come of one file.
class FileReport {
public:
  void runPiece(SessionOptions options, SelfTest &test) {
    options.model.compile.selfTest = &test;
    auto module = std::make_shared<LoadedModule>(options.model);
    for (const SelfTest::Function &function : test.functions) {
      options.function = function.name;
      Session session(options, module);
      withPlace(fmt::format("{}: @{}", options.model.path, function.name),
                [&] { runFunction(session, function); });
    }
  }

  void reportFailure(std::string_view text) {
    fmt::print("[FAILED] {}\n", text);
    passed = false;
  }

  size_t checkCount = 0;
  bool passed = true;

private:
  void runFunction(Session &session, const SelfTest::Function &function) {
    std::vector<HostTensor> inputs;
    for (const SelfTest::Input &input : function.inputs)
      inputs.push_back(tensorOf(input));
    session.setInputs(std::move(inputs));
    session.invoke();
    std::vector<HostTensor> results = session.results();
    for (const Check &check : function.checks) {
      std::optional<HostTensor> constants[2];
      auto valueOf = [&](SelfTest::Operand operand, auto &constant) -> const HostTensor & {
        return operand.isInput ? constant.emplace(tensorOf(function.inputs[operand.index]))
                               : results[operand.index];
      };
      if (auto failure = findFailure(check, valueOf(check.actual, constants[0]),
                                     valueOf(check.expected, constants[1])))
        reportFailure(fmt::format("{}: {}", check.place, *failure));
      ++checkCount;
    }
  }
};

FileReport checkFile(const SessionOptions &options) {
  FileReport report;
  for (size_t piece = 0, pieceCount = 1; piece < pieceCount; ++piece) {
    SelfTest test{.piece = piece};
    try {
      report.runPiece(options, test);
    } catch (const std::runtime_error &error) {
      report.reportFailure(error.what());
    }
    pieceCount = test.pieceCount;
  }
  if (report.passed && report.checkCount == 0)
    report.reportFailure(fmt::format("{}: the file has no check", options.model.path));
  return report;
}

} // namespace

bool checkFiles(const CheckOptions &options) {
  SessionOptions session = options.session;
  size_t passedCount = 0;
  for (const std::string &path : options.paths) {
    session.model.path = path;
    FileReport report = checkFile(session);
    if (report.passed)
      fmt::print("[PASSED] {}: {}\n", path, countOf(report.checkCount, "check"));
    std::fflush(stdout);
    passedCount += report.passed;
  }
  if (options.paths.size() > 1)
    fmt::print("{} of {} passed\n", passedCount, countOf(options.paths.size(), "file"));
  return passedCount == options.paths.size();
}

} // namespace tensmith::tools
