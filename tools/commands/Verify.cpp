// Looking at a value would keep it from being fused, and so could hide a fault. So the search runs
// whole excerpts: first for the shortest start of the model that fails, and then for a short end of
// that which still does, on the reference's values.
#include "tools/commands/Verify.h"

#include "compiler/base/Excerpt.h"
#include "tools/session/ShellText.h"
#include "tools/support/OutputFile.h"
#include "tools/support/Text.h"
#include "tools/values/Compare.h"
#include "tools/values/Elements.h"
#include "tools/values/Npy.h"
#include "tools/values/ReadValues.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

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

void forEachFloat(const HostTensor &tensor, const auto &visit) {
  for (size_t n = 0; isFloat(tensor.elementType()) && n < tensor.elementCount(); ++n)
    visit(loadFloat(tensor.elementType(), tensor.element(n)));
}

size_t countNaNs(const HostTensor &tensor) {
  size_t count = 0;
  forEachFloat(tensor, [&](double value) { count += std::isnan(value); });
  return count;
}

/// A share of the largest element. A mask's -1e9 would hide every error, so huge elements that
/// stand apart from the rest do not count, and are each judged by their own size.
Tolerance toleranceFor(const HostTensor &expected, double share) {
  constexpr double kHuge = 0x1p13, kApart = 100;
  std::map<int, double> largestByExponent;
  forEachFloat(expected, [&](double value) {
    if (!std::isfinite(value))
      return;
    double &largest = largestByExponent[std::ilogb(value)];
    largest = std::max(largest, std::abs(value));
  });
  std::optional<double> scale;
  for (auto [exponent, largest] : largestByExponent) {
    if (scale && largest >= kHuge && largest > kApart * *scale)
      return {share * *scale, share};
    scale = largest;
  }
  return {share * scale.value_or(0), 0};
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
    if (options.session.model.compile.targets.size() > 1)
      fail<UsageError>("verify takes one --target at a time");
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
    // The checked build is first, since it survives a kernel that writes a little out of bounds.
    for (Test each : {Test::Checked, Test::Optimized, Test::NaN}) {
      test = each;
      if (test == Test::NaN && std::ranges::any_of(inputs, countNaNs))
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
    fmt::print("[SUCCESS] {} of {} on {} as in the reference, within {}\n",
               countOf(expected.size(), "result"), countOf(whole.nodes.size(), "node"), variant,
               tolerance);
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
    bool needsNative = lowercase(trim(given.targets.front())) == "portable";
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
                               std::span<const Port> ports, const Tensors &expected) {
    if (test == Test::NaN) {
      for (size_t n = 0; n < expected.size(); ++n)
        if (size_t count = countNaNs(expected[n]))
          return Failure{excerpt, ports[n].name,
                         fmt::format("{} of {} elements are NaN, in the reference too", count,
                                     expected[n].elementCount())};
      return std::nullopt;
    }
    SessionOptions tested = options.session;
    excerpt.isPlain = false;
    tested.model.compile.excerpt = &excerpt;
    tested.model.compile.checksMemory = test == Test::Checked;
    if (excerpt.end)
      tested.model.compile.dumpDirectories.clear();
    Session session(tested);
    variant = session.target();
    Tensors actual;
    try {
      actual = call(session, copyOf(arguments));
    } catch (const Error &error) {
      return Failure{excerpt, "", error.what()};
    }
    for (size_t n = 0; n < expected.size(); ++n)
      if (auto mismatch =
              findMismatch(actual[n], expected[n], toleranceFor(expected[n], tolerance)))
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

  std::optional<Failure> tryNodes(size_t begin, size_t end, const std::string &onlyResult) {
    Excerpt excerpt{whole.function, begin, end, onlyResult};
    std::unique_ptr<Session> reference = openReference(excerpt);
    Tensors arguments = argumentsOf(excerpt, reference->signature().inputs);
    return judge(excerpt, arguments, reference->signature().results,
                 call(*reference, copyOf(arguments)));
  }

  /// Gives the failure of the shortest start that has one.
  Failure bisect(Failure failure) {
    size_t passing = 0, failing = whole.nodes.size();
    while (failing - passing > 1) {
      size_t middle = (passing + failing) / 2;
      std::optional<Failure> earlier = tryNodes(0, middle, "");
      (earlier ? failing : passing) = middle;
      failure = earlier.value_or(failure);
    }
    return failure;
  }

  /// Follows a result's NaN back to its node. The model's first NaN may be one that it drops.
  size_t traceNaN() const {
    Excerpt all{.function = whole.function, .end = whole.nodes.size(), .showsAllFloats = true};
    std::unique_ptr<Session> reference = openReference(all);
    std::set<std::string> withNaN;
    Tensors values = call(*reference, copyOf(inputs));
    for (size_t n = 0; n < values.size(); ++n)
      if (countNaNs(values[n]) > 0)
        withNaN.insert(reference->signature().results[n].name);
    for (std::string name;;) {
      const auto &[node, operands] = all.origins.at(name);
      auto source =
          std::ranges::find_if(operands, [&](auto &each) { return withNaN.contains(each); });
      if (source == operands.end())
        return node;
      name = *source;
    }
  }

  void locate(Failure failure) {
    if (whole.nodes.empty())
      return saveReproducer(failure.excerpt);
    size_t failing = whole.nodes.size();
    if (test != Test::NaN) {
      failure = bisect(failure);
      failing = failure.excerpt.end.value_or(failing);
    } else if (size_t end = traceNaN() + 1; end < failing) {
      failure = tryNodes(0, end, "").value_or(failure);
      failing = end;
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

  /// The graph has the shapes and the weights already.
  std::string reproducingScript() const {
    const SessionOptions &session = options.session;
    CompileOptions compile = session.model.compile;
    compile.inputShapes.clear();
    compile.importParameters.clear();
    return fmt::format("cd \"$(dirname \"$0\")\" &&\n  tensmith verify graph.mlir "
                       "'--input=*inputs.npy' --reproducer= --tolerance={} --threads={}{}{}\n",
                       tolerance, session.threads, shellFlags(compile),
                       session.device.empty() ? "" : shellWord("--device=" + session.device));
  }

  void saveReproducer(Excerpt excerpt) const {
    if (options.reproducerFolder.empty())
      return;
    excerpt.wantsText = true;
    Tensors arguments = argumentsOf(excerpt, openReference(excerpt)->signature().inputs);
    std::filesystem::path folder = options.reproducerFolder;
    std::error_code error;
    if (std::filesystem::create_directories(folder, error); error)
      fail("cannot create {}: {}", folder.string(), error.message());
    OutputFile graph(folder / "graph.mlir"), values(folder / "inputs.npy"),
        script(folder / "reproduce.sh");
    script.write(reproducingScript());
    graph.write(excerpt.text);
    for (const HostTensor &tensor : arguments) {
      values.write(npyHeader(tensor.type()));
      values.write(tensor.bytes());
    }
    values.commit();
    graph.commit();
    script.commit();
    fmt::print("to see it again: sh{}\n", shellWord((folder / "reproduce.sh").string()));
  }

  VerifyOptions options;
  Excerpt whole;
  Tensors inputs;
  double tolerance = 0;
  std::string variant;
  Test test = Test::Checked;
};

} // namespace

bool verify(const VerifyOptions &options) { return Verifier(options).run(); }

} // namespace tensmith::tools
