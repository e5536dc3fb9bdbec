// Looking at a value would keep it from being fused, and so could hide a fault. So the search runs
// whole excerpts: first for the shortest start of the model that fails, and then for a short end of
// that which still does, on the reference's values.
#include "tools/commands/Verify.h"

#include "compiler/base/Excerpt.h"
#include "tools/support/OutputFile.h"
#include "tools/support/Text.h"
#include "tools/values/Compare.h"
#include "tools/values/Elements.h"
#include "tools/values/Npy.h"
#include "tools/values/ReadValues.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace tensmith::tools {
namespace {

using Tensors = std::vector<HostTensor>;

HostTensor copyOf(const HostTensor &tensor) {
  HostTensor copy(tensor.type());
  std::ranges::copy(tensor.bytes(), copy.bytes().begin());
  return copy;
}

Tensors copyOf(const Tensors &tensors) {
  Tensors copies;
  for (const HostTensor &tensor : tensors)
    copies.push_back(copyOf(tensor));
  return copies;
}

struct Floats {
  double largestFinite = 0;
  size_t nanCount = 0;
};

Floats floatsOf(const HostTensor &tensor) {
  Floats floats;
  for (size_t n = 0; isFloat(tensor.elementType()) && n < tensor.elementCount(); ++n) {
    double value = loadFloat(tensor.elementType(), tensor.element(n));
    floats.nanCount += std::isnan(value);
    if (std::isfinite(value))
      floats.largestFinite = std::max(floats.largestFinite, std::abs(value));
  }
  return floats;
}

double defaultTolerance(ElementType coarsest, const CompileOptions &options) {
  using enum ElementType;
  if (coarsest == BF16 || options.precision == BF16)
    return 1e-1;
  if (coarsest == F16 || options.precision == F16 || options.allowsTf32)
    return 2e-2;
  return coarsest == F32 ? 5e-4 : 1e-10;
}

/// What is being looked for: a difference in one of the two optimized builds, or a NaN.
enum class Test : uint8_t { Checked, Optimized, NaN };

struct Failure {
  Excerpt excerpt;
  /// Empty if the call failed.
  std::string result;
  std::string description;
};

class Verifier {
public:
  explicit Verifier(const VerifyOptions &given) : options(given) {
    // Weights that are embedded can be folded, and saved in the reproducer.
    std::ranges::move(std::exchange(options.session.parameters, {}),
                      std::back_inserter(options.session.model.compile.importParameters));
    whole.function = options.session.function;
  }

  bool run() {
    std::unique_ptr<Session> reference = openReference(whole);
    inputs = readInputs(options.inputs, reference->signature().inputs, MissingInputs::Generate);
    tolerance = options.tolerance.value_or(
        defaultTolerance(whole.coarsestFloat, options.session.model.compile));
    Tensors expected = call(*reference, copyOf(inputs));
    auto hasNaN = [](const HostTensor &tensor) { return floatsOf(tensor).nanCount > 0; };
    // The checked build is first, since it survives a kernel that writes a little out of bounds.
    for (Test each : {Test::Checked, Test::Optimized, Test::NaN}) {
      test = each;
      if (test == Test::NaN && std::ranges::any_of(inputs, hasNaN))
        continue;
      if (auto failure = judge(whole, inputs, reference->signature().results, expected)) {
        fmt::print("[FAILED] {}{}\n",
                   failure->result.empty() ? ""
                                           : fmt::format("result {}: ", quote(failure->result)),
                   failure->description);
        std::fflush(stdout);
        locate(*failure);
        return false;
      }
    }
    fmt::print("[SUCCESS] {} of {} as in the reference\n", countOf(expected.size(), "result"),
               countOf(whole.nodes.size(), "node"));
    return true;
  }

private:
  /// On a target that shares no kernel template with the one under test.
  std::unique_ptr<Session> openReference(Excerpt &excerpt) const {
    const SessionOptions &tested = options.session;
    SessionOptions session{.model = tested.model,
                           .function = tested.function,
                           .device = "cpu",
                           .threads = tested.threads};
    const CompileOptions &given = tested.model.compile;
    bool needsNative = std::ranges::count(given.targets, "portable") > 0;
    session.model.compile = {.targets = {needsNative ? "cpu" : "portable"},
                             .inputShapes = given.inputShapes,
                             .importParameters = given.importParameters,
                             .exactIntegers = given.exactIntegers,
                             .excerpt = &excerpt};
    excerpt.isPlain = true;
    return std::make_unique<Session>(session);
  }

  static Tensors call(Session &session, Tensors arguments) {
    session.setInputs(std::move(arguments));
    session.invoke();
    return session.results();
  }

  std::optional<Failure> judge(Excerpt excerpt, const Tensors &arguments,
                               std::span<const Port> ports, const Tensors &expected) const {
    if (test == Test::NaN) {
      for (size_t n = 0; n < expected.size(); ++n)
        if (size_t count = floatsOf(expected[n]).nanCount)
          return Failure{excerpt, ports[n].name,
                         fmt::format("{} of {} elements are NaN, in the reference too", count,
                                     expected[n].elementCount())};
      return std::nullopt;
    }
    SessionOptions tested = options.session;
    excerpt.isPlain = false;
    tested.model.compile.excerpt = &excerpt;
    tested.model.compile.checksMemory = test == Test::Checked;
    Session session(tested);
    Tensors actual;
    try {
      actual = call(session, copyOf(arguments));
    } catch (const Error &error) {
      return Failure{excerpt, "", error.what()};
    }
    for (size_t n = 0; n < expected.size(); ++n)
      if (auto mismatch = findMismatch(actual[n], expected[n],
                                       {tolerance * floatsOf(expected[n]).largestFinite, 0}))
        return Failure{excerpt, ports[n].name, *mismatch};
    return std::nullopt;
  }

  /// The inputs of an excerpt, by the reference.
  Tensors argumentsOf(const Excerpt &excerpt, std::span<const Port> ports) const {
    if (excerpt.begin == 0)
      return copyOf(inputs);
    Excerpt before{.function = excerpt.function, .end = excerpt.begin};
    std::unique_ptr<Session> reference = openReference(before);
    Tensors earlier = call(*reference, copyOf(inputs)), arguments;
    std::map<std::string, const HostTensor *> values;
    for (size_t n = 0; n < inputs.size(); ++n)
      values[Excerpt::nameOfInput(n)] = &inputs[n];
    for (size_t n = 0; n < earlier.size(); ++n)
      values[reference->signature().results[n].name] = &earlier[n];
    for (const Port &port : ports)
      arguments.push_back(copyOf(*values.at(port.name)));
    return arguments;
  }

  std::optional<Failure> tryNodes(size_t begin, size_t end, const std::string &onlyResult) const {
    Excerpt excerpt{whole.function, begin, end, onlyResult};
    std::unique_ptr<Session> reference = openReference(excerpt);
    Tensors arguments = argumentsOf(excerpt, reference->signature().inputs);
    return judge(excerpt, arguments, reference->signature().results,
                 call(*reference, copyOf(arguments)));
  }

  void locate(Failure failure) const {
    size_t passing = 0, failing = whole.nodes.size();
    if (failing == 0)
      return saveReproducer(failure.excerpt);
    while (failing - passing > 1) {
      size_t middle = (passing + failing) / 2;
      std::optional<Failure> earlier = tryNodes(0, middle, "");
      (earlier ? failing : passing) = middle;
      failure = earlier.value_or(failure);
    }
    for (size_t count = 1; count < failing; count *= 2)
      if (std::optional<Failure> shorter = tryNodes(failing - count, failing, "")) {
        failure = *shorter;
        break;
      }
    size_t begin = failure.excerpt.begin;
    if (failure.excerpt.end && !failure.result.empty())
      failure = tryNodes(begin, failing, failure.result).value_or(failure);

    fmt::print("the first to {} is {}\n  {}\n", test == Test::NaN ? "yield NaN" : "go wrong",
               describe(failing - 1), failure.description);
    if (begin + 1 < failing)
      fmt::print("  it takes the nodes from {}\n", describe(begin));
    saveReproducer(failure.excerpt);
  }

  std::string describe(size_t node) const {
    return fmt::format("{}, number {} of {}", whole.nodes[node], node + 1, whole.nodes.size());
  }

  void saveReproducer(Excerpt excerpt) const {
    excerpt.wantsText = true;
    Tensors arguments = argumentsOf(excerpt, openReference(excerpt)->signature().inputs);
    std::filesystem::path folder = options.reproducerFolder;
    std::error_code error;
    if (std::filesystem::create_directories(folder, error); error)
      fail("cannot create {}: {}", folder.string(), error.message());
    OutputFile graph(folder / "graph.mlir"), values(folder / "inputs.npy");
    graph.write(excerpt.text);
    for (const HostTensor &tensor : arguments) {
      values.write(npyHeader(tensor.type()));
      values.write(tensor.bytes());
    }
    values.commit();
    graph.commit();
    fmt::print("to see it again, with the same target and device, run this in {}:\n"
               "  tensmith verify graph.mlir '--input=*inputs.npy'\n",
               folder.string());
  }

  VerifyOptions options;
  Excerpt whole;
  Tensors inputs;
  double tolerance = 0;
  Test test = Test::Checked;
};

} // namespace

bool verify(const VerifyOptions &options) { return Verifier(options).run(); }

} // namespace tensmith::tools
