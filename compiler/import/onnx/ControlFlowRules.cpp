// If, Loop and Scan.
#include "compiler/builder/Checkpoint.h"
#include "compiler/builder/Indexing.h"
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

Values buildBoth(Node &node, const Dim &condition, const Branch &branch) {
  std::optional<std::vector<std::pair<ElementType, size_t>>> first;
  auto build = [&](bool taken) {
    Tensors results = tensorsOf(node.builder, branch(taken));
    std::vector<std::pair<ElementType, size_t>> kinds;
    for (Tensor result : results)
      kinds.emplace_back(result.type(), result.rank());
    if (first && kinds != *first)
      node.fail("its branches give results of different types or ranks; fix the input shapes with "
                "--shape");
    first = kinds;
    return results;
  };
  Tensors results =
      node.builder.ifElse(condition, [&] { return build(true); }, [&] { return build(false); });
  return {results.begin(), results.end()};
}

/// Why `build` fails, if it does. Leaves nothing behind.
std::optional<std::string> findFault(Builder &builder, const std::function<void()> &build) {
  std::optional<std::string> fault;
  Checkpoint checkpoint(builder);
  try {
    build();
  } catch (const CompileError &error) {
    fault = error.what();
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
  Dim condition = conditionOf(node, 0);
  if (condition.isConstant())
    return branch(condition != Expr(0));
  Checkpoint checkpoint(node.builder);
  try {
    return buildBoth(node, condition, branch);
  } catch (const CompileError &) {
    checkpoint.rollBack();
  }

  // One branch fails, or the two differ in rank, as where PyTorch squeezes a dynamic axis. Ranks
  // are static, so the rest of the graph is imported for each. Usually only one of them makes
  // sense.
  Branch branchAndRest = [&](bool taken) { return node.importRest(branch(taken)); };
  for (bool taken : {false, true}) {
    if (auto fault = findFault(node.builder, [&] { branchAndRest(taken); })) {
      node.builder.require(taken ? -condition : condition - 1,
                           "the inputs lead to a branch that cannot run: " + *fault);
      return branch(!taken);
    }
  }
  node.scope.results = buildBoth(node, condition, branchAndRest);
  return {};
}

/// Gives the next carried values, and then this step's part of each stacked output.
using Body = std::function<Values(const Dim &step, const Values &carried)>;

Tensors keepShapes(Node &node, const Values &next, const Tensors &carried) {
  if (next.size() < carried.size())
    node.fail("its body gives too few outputs");
  Tensors results;
  for (size_t n = 0; n < carried.size(); ++n) {
    Tensor result = next[n].tensor(node.builder);
    requireType(result, carried[n].type(), "a value carried by the loop");
    requireShape(result, carried[n].shape(), "a value carried by the loop");
    results.push_back(result.shape() == carried[n].shape()
                          ? result
                          : rearrange(result, {carried[n].shape(), std::identity()}));
  }
  return results;
}

/// What `body` gives at an arbitrary step. Only types, shapes and known elements may be used.
Values probe(Node &node, const Tensors &initial, const Body &body) {
  Builder &builder = node.builder;
  Checkpoint checkpoint(builder);
  auto atNewStep = [&] {
    return body(builder.readBack(full(builder, I64, {}, 0)), {initial.begin(), initial.end()});
  };
  Values results = atNewStep(), again = atNewStep();
  for (size_t n = initial.size(); n < results.size(); ++n)
    if (results[n].shape() != again[n].shape())
      node.fail("outputs whose shape changes between iterations are not supported");
  checkpoint.rollBack();
  return results;
}

/// Returns the last carried values, and then the stacked outputs.
Tensors repeat(Node &node, const Dim &count, const Tensors &initial, const Body &body) {
  Tensors all = initial;
  Values sample = probe(node, initial, body);
  for (size_t n = initial.size(); n < sample.size(); ++n)
    all.push_back(full(node.builder, sample[n].type(), insertAt(sample[n].shape(), 0, count), 0));
  return node.builder.forLoop(count, all, [&](const Dim &step, const Tensors &current) {
    Values results = body(step, {current.begin(), current.begin() + std::ssize(initial)});
    Tensors next = keepShapes(node, results, initial);
    for (size_t n = initial.size(); n < current.size(); ++n)
      next.push_back(updateAt(current[n], step, results[n].tensor(node.builder)));
    return next;
  });
}

/// Runs a body whose first output says whether to go on. Returns the number of steps, and then the
/// last carried values.
Tensors repeatWhile(Node &node, const Tensors &initial, const Body &body) {
  Builder &builder = node.builder;
  Tensor limit = node.has(0) ? convert(node.scalar(0), I64) : full(builder, I64, {}, INT64_MAX);
  Tensors state = {node.scalar(1), full(builder, I64, {}, 0)};
  state.insert(state.end(), initial.begin(), initial.end());
  auto goesOn = [&](const Tensors &now) {
    return builder.readBack(elementwise({now[0], now[1], limit},
                                        [](const Scalars &x) { return x[0] & (x[1] < x[2]); }));
  };
  state = builder.whileLoop(state, goesOn, [&](const Tensors &now) {
    Values results = body(builder.readBack(now[1]), {now.begin() + 2, now.end()});
    results[0] = reshape(results[0].tensor(builder), {});
    results.insert(results.begin() + 1, elementwise(now[1], [](Scalar step) { return step + 1; }));
    return keepShapes(node, results, now);
  });
  return {state.begin() + 1, state.end()};
}

Values lowerLoop(Node &node) {
  Builder &builder = node.builder;
  const Graph &graph = node.graph("body");
  Tensors initial = tensorsOf(builder, node.values(2, 0));
  if (graph.outputs.size() <= initial.size())
    node.fail("its body gives too few outputs");
  Body withCondition = [&](const Dim &step, Values arguments) {
    arguments.insert(arguments.begin(),
                     {Value(I64, {}, {Number::ofSize(step)}), Value(Bool, {}, {{1}})});
    return node.importGraph(graph, arguments);
  };
  Body body = [&](const Dim &step, const Values &carried) {
    Values results = withCondition(step, carried);
    return Values(results.begin() + 1, results.end());
  };
  auto bodyNeverStops = [&] {
    Body conditionOnly = [&](const Dim &step, const Values &carried) {
      return Values{withCondition(step, carried)[0]};
    };
    Value condition = probe(node, initial, conditionOnly)[0];
    const Numbers *known = condition.elements();
    return known && known->size() == 1 && known->front().value == Expr(1);
  };

  Dim count;
  if (!node.has(1) || bodyNeverStops()) {
    if (!node.has(0))
      node.fail("the loop has no way to end");
    count = max(node.integer(0).value, 0) * (node.has(1) ? conditionOf(node, 1) : 1);
  } else {
    Tensors results = repeatWhile(node, initial, withCondition);
    if (graph.outputs.size() == 1 + initial.size())
      return {results.begin() + 1, results.end()};
    // Stacked outputs need their length beforehand, so the loop runs again now that it is known.
    count = builder.readBack(results[0]);
  }
  Tensors results = repeat(node, count, initial, body);
  return {results.begin(), results.end()};
}

Values lowerScan(Node &node) {
  if (node.opset < 9)
    node.fail("the batched form of opset 8 is not supported");
  const Graph &graph = node.graph("body");
  size_t scanned = node.positive("num_scan_inputs");
  Tensors initial = tensorsOf(node.builder, node.values());
  if (scanned > initial.size())
    node.fail("num_scan_inputs is {}, but there are {} inputs", scanned, initial.size());
  Tensors sequences(initial.end() - static_cast<ptrdiff_t>(scanned), initial.end());
  initial.resize(initial.size() - scanned);
  auto entry = [&](Name attribute, size_t n) {
    std::vector<int64_t> list = node.integers(attribute);
    return n < list.size() ? list[n] : 0;
  };
  node.ignore({"scan_output_axes", "scan_output_directions"}); // There may be no such outputs.

  for (size_t n = 0; n < scanned; ++n) {
    Tensor &sequence = sequences[n];
    Axes order = axisRange(0, sequence.rank());
    auto time = order.begin() +
                static_cast<ptrdiff_t>(node.axis(entry("scan_input_axes", n), order.size()));
    std::rotate(order.begin(), time, time + 1);
    sequence = transpose(sequence, order);
    requireShape(sequence, replaceAt(sequence.shape(), 0, sequences[0].dim(0)), "a scanned input");
    if (entry("scan_input_directions", n))
      sequence = reverse(sequence, 0);
  }
  Tensors results =
      repeat(node, sequences[0].dim(0), initial, [&](const Dim &step, Values arguments) {
        for (Tensor sequence : sequences)
          arguments.push_back(selectAt(sequence, 0, step));
        return node.importGraph(graph, arguments);
      });
  for (size_t n = 0; initial.size() + n < results.size(); ++n) {
    Tensor &stacked = results[initial.size() + n];
    if (entry("scan_output_directions", n))
      stacked = reverse(stacked, 0);
    Axes order = axisRange(0, stacked.rank());
    auto time = order.begin() +
                static_cast<ptrdiff_t>(node.axis(entry("scan_output_axes", n), order.size()));
    std::rotate(order.begin(), order.begin() + 1, time + 1);
    stacked = transpose(stacked, order);
  }
  return {results.begin(), results.end()};
}

constexpr Rule kRules[] = {{"If", lowerIf}, {"Loop", lowerLoop}, {"Scan", lowerScan}};

} // namespace

Rules controlFlowRules() { return kRules; }

} // namespace tensmith::onnx
