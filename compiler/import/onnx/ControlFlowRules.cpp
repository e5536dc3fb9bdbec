// If, Loop and Scan.
#include "compiler/builder/Checkpoint.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/import/onnx/Loop.h"
#include "compiler/import/onnx/Rules.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;

/// 1 or 0.
Dim conditionOf(Node &node, size_t input) {
  if (node.value(input).type() != Bool)
    node.fail("the condition must be Boolean, got {}", nameOf(node.value(input).type()));
  return node.integer(input).value;
}

using Branch = std::function<Values(bool taken)>;

/// The forms of a branch's results. Leaves nothing behind.
Forms probeBranch(Builder &builder, const Branch &branch, bool taken) {
  Checkpoint checkpoint(builder);
  Dim start = builder.readBack(full(builder, I64, {}, 0));
  Forms forms = formsOf(builder, branch(taken));
  checkpoint.rollBack();
  for (Form &form : forms)
    form.forgetSizesFrom(start);
  return forms;
}

Values buildBoth(Node &node, const Dim &condition, const Branch &branch) {
  Builder &builder = node.builder;
  // A branch is imported only once if both give plain tensors. Otherwise the first cannot be
  // finished before the forms of the second are known.
  struct NeedsForms {};
  std::optional<Forms> forms;
  auto guess = [&](bool taken) {
    Values results = branch(taken);
    Forms found = formsOf(builder, results);
    if (std::ranges::any_of(found, [](const Form &f) { return f.isSequence || f.mayBeAbsent; }))
      throw NeedsForms();
    if (forms)
      includeAll(builder, found, *forms);
    forms = found;
    return flatten(builder, found, results);
  };
  auto build = [&](const std::function<Tensors(bool taken)> &tensorsIf) {
    Tensors results = builder.ifElse(
        condition, [&] { return tensorsIf(true); }, [&] { return tensorsIf(false); });
    return unflatten(builder, *forms, results);
  };
  Checkpoint checkpoint(builder);
  try {
    return build(guess);
  } catch (const NeedsForms &) {
    checkpoint.rollBack();
  }
  forms = probeBranch(builder, branch, true);
  includeAll(builder, *forms, probeBranch(builder, branch, false));
  return build([&](bool taken) { return flatten(builder, *forms, branch(taken)); });
}

/// An If's branches still differed where its graph ended.
struct BranchesDiffer : CompileError {
  using CompileError::CompileError;
};

/// Why `build` fails, if it does. Leaves nothing behind. Branches that differ are no fault yet if
/// `canImportMore`.
std::optional<std::string> findFault(Builder &builder, bool canImportMore,
                                     const std::function<void()> &build) {
  std::optional<std::string> fault;
  Checkpoint checkpoint(builder);
  try {
    build();
  } catch (const BranchesDiffer &error) {
    if (!canImportMore)
      fault = error.what();
  } catch (const CompileError &error) {
    fault = error.what();
  }
  if (fault) {
    // It will be part of a message, where braces stand for values.
    std::ranges::replace(*fault, '{', '(');
    std::ranges::replace(*fault, '}', ')');
  }
  checkpoint.rollBack();
  return fault;
}

Values lowerIf(Node &node) {
  const Graph &thenGraph = node.graph("then_branch"), &elseGraph = node.graph("else_branch");
  Branch branch = [&](bool taken) { return node.importGraph(taken ? thenGraph : elseGraph, {}); };
  auto only = [&](bool taken) { return node.inlineGraph(taken ? thenGraph : elseGraph); };
  Dim condition = conditionOf(node, 0);
  if (provablyNonNegative(condition - 1) || provablyNonNegative(-condition))
    return only(provablyNonNegative(condition - 1));
  Checkpoint checkpoint(node.builder);
  try {
    return buildBoth(node, condition, branch);
  } catch (const CompileError &) {
    checkpoint.rollBack();
  }

  // One branch fails, or the two differ in rank, as where PyTorch squeezes a dynamic axis. Ranks
  // are static, so the rest of the graph is imported for each. Usually only one of them makes
  // sense. If the graph's own results still differ, the graph that it is inlined into is next.
  size_t levels = 0;
  Branch branchAndRest = [&](bool taken) { return node.importRest(branch(taken), levels); };
  for (Scope *last = &node.scope;; last = last->inlinedInto, ++levels) {
    for (bool taken : {false, true}) {
      if (auto fault = findFault(node.builder, last->inlinedInto, [&] { branchAndRest(taken); })) {
        node.builder.require(taken ? -condition : condition - 1,
                             "the inputs lead to a branch that cannot run: " + *fault);
        return only(!taken);
      }
    }
    try {
      last->results = buildBoth(node, condition, branchAndRest);
      for (Scope *inner = &node.scope; inner != last; inner = inner->inlinedInto)
        inner->results.emplace();
      return {};
    } catch (const CompileError &error) {
      if (!last->inlinedInto)
        throw BranchesDiffer(error.what());
      checkpoint.rollBack();
    }
  }
}

Values lowerLoop(Node &node) {
  const Graph &graph = node.graph("body");
  Values initial;
  for (size_t n = 2; n < node.inputCount(); ++n)
    initial.push_back(node.anyValue(n));
  if (graph.outputs.empty())
    node.fail("its body gives too few outputs");
  Loop loop(node, initial, [&](const Dim &step, Values arguments) {
    arguments.insert(arguments.begin(),
                     {Value(I64, {}, {Number::ofSize(step)}), Value(Bool, {}, {{1}})});
    Values results = node.importGraph(graph, arguments);
    // A loop that starts with no condition ignores the body's.
    return Loop::Step{{results.begin() + 1, results.end()}, node.has(1) ? results[0] : Value()};
  });
  if (!node.has(0) && !loop.canStopItself())
    node.fail("the loop has no way to end");
  Dim limit = node.has(0) ? max(node.integer(0).value, 0) : INT64_MAX;
  return loop.run(limit * (node.has(1) ? conditionOf(node, 1) : 1));
}

/// The nth of a list of axes or directions, which are zero by default.
int64_t entryOf(Node &node, Name attribute, size_t n) {
  std::vector<int64_t> list = node.integers(attribute);
  return n < list.size() ? list[n] : 0;
}

Value itemOf(Builder &builder, const Value &x, size_t axis, const Index &index) {
  return x.rearranged(builder, selectView(x.shape(), axis, index));
}

/// Takes the first `length` steps of `operands`, whose last are those to scan, or else all steps.
Values scan(Node &node, Values operands, const std::optional<Dim> &length) {
  Builder &builder = node.builder;
  const Graph &graph = node.graph("body");
  size_t scannedCount = node.positive("num_scan_inputs");
  if (scannedCount > operands.size())
    node.fail("num_scan_inputs is {}, but there are {} inputs", scannedCount, operands.size());
  Values scanned(operands.end() - static_cast<ptrdiff_t>(scannedCount), operands.end());
  operands.resize(operands.size() - scannedCount);
  auto axisOf = [&](size_t n) {
    return node.axis(entryOf(node, "scan_input_axes", n), scanned[n].rank());
  };
  Dim available = scanned[0].shape()[axisOf(0)], steps = length.value_or(available);
  builder.require(available - steps, "cannot scan {} of {} steps", {steps, available});
  for (size_t n = 1; n < scannedCount; ++n)
    builder.requireEqual(scanned[n].shape()[axisOf(n)], available,
                         "the scanned inputs have {} and {} steps",
                         {available, scanned[n].shape()[axisOf(n)]});

  Name directions = node.opset < 9 ? "directions" : "scan_input_directions";
  Values results =
      Loop(node, operands, [&](const Dim &step, Values arguments) {
        for (size_t n = 0; n < scannedCount; ++n)
          arguments.push_back(itemOf(builder, scanned[n], axisOf(n),
                                     entryOf(node, directions, n) ? steps - 1 - step : step));
        return Loop::Step{node.importGraph(graph, arguments)};
      }).run(steps);

  node.ignore({"scan_output_axes", "scan_output_directions"}); // There may be no such outputs.
  for (size_t n = 0; operands.size() + n < results.size(); ++n) {
    Value &stacked = results[operands.size() + n];
    if (entryOf(node, "scan_output_directions", n))
      stacked = stacked.rearranged(builder, sliceView(stacked.shape(), 0, {steps - 1, steps, -1}));
    Axes order = axisRange(1, stacked.rank());
    size_t axis = node.axis(entryOf(node, "scan_output_axes", n), stacked.rank());
    order.insert(order.begin() + static_cast<ptrdiff_t>(axis), 0);
    stacked = stacked.rearranged(builder, transposeView(stacked.shape(), order));
    if (length) {
      Shape zeros(stacked.rank());
      stacked = pad(stacked.tensor(builder), zeros, replaceAt(zeros, 0, available - steps));
    }
  }
  return results;
}

/// In opset 8, every operand has a batch axis first, and each sample may have a length of its own.
Values scanEachSample(Node &node) {
  Builder &builder = node.builder;
  Values operands = node.values(1);
  for (const Value &operand : operands) {
    requireMinRank(operand.tensor(builder), 1, "each input");
    requireShape(operand.tensor(builder), replaceAt(operand.shape(), 0, operands[0].shape()[0]),
                 "an input");
  }
  Dim batch = operands[0].shape()[0];
  Tensor lengths = node.optionalTensor(0);
  if (lengths)
    requireShape(lengths, {batch}, "the sequence lengths");
  return Loop(node, {},
              [&](const Dim &sample, const Values &) {
                Values own;
                for (const Value &operand : operands)
                  own.push_back(itemOf(builder, operand, 0, sample));
                std::optional<Dim> length;
                if (lengths)
                  length = builder.readBack(selectAt(lengths, 0, sample));
                return Loop::Step{scan(node, own, length)};
              })
      .run(batch);
}

Values lowerScan(Node &node) {
  return node.opset < 9 ? scanEachSample(node) : scan(node, node.values(), std::nullopt);
}

constexpr Rule kRules[] = {{"If", lowerIf}, {"Loop", lowerLoop}, {"Scan", lowerScan}};

} // namespace

Rules controlFlowRules() { return kRules; }

} // namespace tensmith::onnx
